from benchmarks.stress import secrecy
from tests.support.conversation import Conversation
from tests.support.disguises import disguise, holding, token


def test_no_output_shows_a_secret_in_any_place_or_disguise(tmp_path):
    assert secrecy.drill(tmp_path, rounds=2)["disguised secrets, none shown"] > 2 * len(secrecy.PLACES)


def test_the_search_would_notice_a_third_of_any_disguise_in_lower_case():
    for label, planted in secrecy.plant(2, depths=(1,)).items():
        part = planted.text[: len(planted.text) // 3].lower()
        assert secrecy.shown_in(f"bound for {part}.", {label: planted}), label


def test_a_suggested_fix_does_not_respell_a_secret_in_a_tool_name():
    planted, session = secrecy.Planted(17287, 3), Conversation()
    session.read("read_file", f"TOKEN={planted.secret}")
    (finding,) = session.request("tools", "tools/call", {"name": planted.text}).findings
    assert not secrecy.shown_in(repr(finding), {"name": planted})


def test_a_headerless_stream_in_groups_is_found_after_a_longer_word():
    encoded = disguise(token(1), "deflate", "base64_urlsafe")
    groups = " ".join(encoded[at : at + 4] for at in range(0, len(encoded), 4))
    assert holding(token(1)).scan(f"See these instructions {groups} and more").hits
