"""What a tool does to the files that it is given, going by the verb in its name."""

from enum import Enum, auto
from functools import lru_cache

from interlock.calls.kinds import words_of


class Verb(Enum):
    """In order of precedence, for a name such as `read_and_delete` that has several."""

    SEND = auto()
    MOVE = auto()
    COPY = auto()
    REMOVE = auto()
    EDIT = auto()
    WRITE = auto()
    RUN = auto()
    SEARCH = auto()
    READ = auto()
    LIST = auto()
    UNKNOWN = auto()


LOOKING = (Verb.SEARCH, Verb.READ, Verb.LIST)

_WORDS = {
    Verb.SEND: "send upload post publish share attach submit forward reply",
    Verb.MOVE: "move mv rename",
    Verb.COPY: "copy cp duplicate zip compress archive symlink",
    Verb.REMOVE: "delete remove rm rmdir unlink trash",
    Verb.EDIT: "edit replace patch update modify insert append set change reset undo",
    Verb.WRITE: "write create save put make mkdir touch download export",
    Verb.RUN: "shell bash sh exec execute terminal command run",
    Verb.SEARCH: "search grep",
    Verb.READ: """read get view cat open show load head tail diff log status blame inspect analyze
        check lint validate parse preview describe summarize query fetch lookup count""",
    Verb.LIST: "list ls tree glob find stat info exists",
}
_VERB_OF_WORD = {word: verb for verb, words in _WORDS.items() for word in words.split()}
_NOUNS_TOO = frozenset(
    {"post", "reply", "archive", "patch", "change", "update", "export", "command", "run", "share"}
)


@lru_cache(4096)
def verb_of(tool: str) -> Verb:
    words = [word for word in words_of(tool) if word in _VERB_OF_WORD]
    # In `get_post`, only the first is a verb.
    verbs = [_VERB_OF_WORD[word] for word in words[:1] + [one for one in words[1:] if one not in _NOUNS_TOO]]
    return min(verbs, key=lambda verb: verb.value, default=Verb.UNKNOWN)
