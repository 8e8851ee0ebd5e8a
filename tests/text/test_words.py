from itertools import combinations

from msgspec.structs import astuple

from interlock.policy.catalog import load_catalog
from interlock.text.words import sending_words, words_of


def test_each_sending_word_stands_once():
    lists = astuple(sending_words(load_catalog()))
    assert all(one.isdisjoint(other) for one, other in combinations(lists, 2))


def test_names_split_alike_in_every_style():
    assert words_of("ccList") == words_of("cc_list") == words_of("CC-List") == ["cc", "list"]
    assert words_of("fetchURLs") == ["fetch", "urls"]
