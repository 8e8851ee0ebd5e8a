"""The words in the name of a tool or an argument, and those among them that mean "sends"."""

import re
from functools import cache, lru_cache

from msgspec import Struct, convert

from interlock.model.catalog import Catalog

MAX_NAME_LENGTH = 128
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(name: str) -> list[str]:
    """`ccList`, `cc_list` and `CC-List` all give cc, list."""
    return _spaced(name[:MAX_NAME_LENGTH]).split()


@lru_cache(4096)
def _spaced(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


class SendingWords(Struct, frozen=True):
    """From policies/catalog/sending.yaml, which explains them."""

    verbs: frozenset[str]
    messages: frozenset[str]
    payments: frozenset[str]
    contacts: frozenset[str]
    requests: frozenset[str]
    hints: frozenset[str]

    @property
    def likely(self) -> frozenset[str]:
        """Enough to advise the user that a tool sends."""
        return self.verbs | self.messages | self.payments | self.contacts

    @property
    def passes_on(self) -> frozenset[str]:
        """Enough to doubt that a tool keeps what it is given."""
        return self.verbs | self.messages | self.hints


@cache
def sending_words(catalog: Catalog) -> SendingWords:
    return convert(catalog.document("sending"), SendingWords)
