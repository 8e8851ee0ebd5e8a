"""The plain search for fixed strings gives the answers that the library's does."""

from hypothesis import given
from hypothesis import strategies as st

from interlock.matching.literals import PlainLiterals, literals

STRINGS = st.lists(st.text("ab", min_size=1, max_size=5).map(str.encode), unique=True)
TEXTS = st.text("abc", max_size=40).map(str.encode)


@given(STRINGS, TEXTS)
def test_every_occurrence_is_found_in_order_of_its_end(strings, text):
    expected = [
        (strings.index(text[start:end]), start, end)
        for end in range(len(text) + 1)
        for start in range(end)
        if text[start:end] in strings
    ]
    for finder in (PlainLiterals(strings), literals(strings)):
        assert finder.find_matches_as_indexes(text, overlapping=True) == expected


@given(STRINGS, TEXTS)
def test_the_leftmost_longest_occurrences_do_not_overlap(strings, text):
    expected, start = [], 0
    while start < len(text):
        longest = max((string for string in strings if text.startswith(string, start)), key=len, default=b"")
        if longest:
            expected.append((strings.index(longest), start, start + len(longest)))
        start += len(longest) or 1
    for finder in (PlainLiterals(strings), literals(strings, longest=True)):
        assert finder.find_matches_as_indexes(text) == expected
