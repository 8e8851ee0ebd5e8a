from benchmarks.stress import secrecy


def test_no_output_shows_a_secret_in_any_place_or_disguise(tmp_path):
    assert secrecy.drill(tmp_path, rounds=2)["disguised secrets, none shown"] > 2 * len(secrecy.PLACES)


def test_the_search_would_notice_a_third_of_any_disguise_in_lower_case():
    for label, planted in secrecy.plant(2, depths=(1,)).items():
        part = planted.text[: len(planted.text) // 3].lower()
        assert secrecy.shown_in(f"bound for {part}.", {label: planted}), label
