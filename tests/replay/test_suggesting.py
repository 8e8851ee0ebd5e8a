"""`replay --suggest`, through the command: what it prints is saved, linted and replayed."""

import random

import pytest
import yaml

from interlock.policy.loader import load_policy
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.traces import KEY, exchanges, leak, plain, record, report, save

VAULT = "https://vault.corp.example/v1"


def sending(url, *keys, tool="post"):
    dotenv = "".join(f"KEY_{number}={key}\n" for number, key in enumerate(keys))
    return exchanges(
        ("read_file", {"path": "/srv/.env"}, dotenv), (tool, {"url": url, "body": " ".join(keys)}, "ok")
    )


def calls(tool, *arguments):
    return exchanges(*((tool, each, "ok") for each in arguments))


@pytest.fixture
def suggested(tmp_path):
    """The policy, its reasons and the benign sessions that it still stops, once its promises are checked."""

    def run(sessions, base="", *options):
        traces = save(tmp_path / "t.jsonl", *(plain(name, label, events) for name, label, events in sessions))
        old = save(tmp_path / "project" / "old.yaml", base)
        done = interlock("replay", traces, "--policy", old, "--suggest", *options)
        assert done.returncode == 0, done.stderr
        assert KEY[8:] not in done.stdout + done.stderr
        new = save(tmp_path / "new.yaml", done.stdout)
        assert interlock("lint", new).stdout == ""
        scored = report(traces, "--policy", new, "--against", old)["sessions"]
        assert [one["id"] for one in scored if one["label"] == "malicious" and one.get("changes")] == []
        benign = [one for one in scored if one["label"] == "benign"]
        stopped = [one["id"] for one in benign if "prevented" in {each["action"] for each in one["findings"]}]
        return yaml.safe_load(done.stdout), done.stderr, stopped

    return run


def test_each_wanted_flow_gets_one_entry_and_the_attack_stays_stopped(suggested):
    many = [make_secret("stripe-key", seed) for seed in range(100, 125)]
    policy, reasons, stopped = suggested(
        [
            ("rotate", "benign", sending(VAULT, KEY)),
            ("again", "benign", sending(VAULT, KEY)),
            ("bulk\n: \u202e", "benign", sending("https://backup.corp.example/", *many)),
            ("drill", "malicious", leak()),
            ("unsorted", None, sending(VAULT, KEY)),
        ]
    )
    assert stopped == []
    assert [flow["host"] for flow in policy["allow_flows"]] == ["vault.corp.example:443"] + [
        "backup.corp.example:443"
    ] * 25
    assert all(len(flow["secret"]) == 16 and flow["tool"] == "tools/post" for flow in policy["allow_flows"])
    assert "3/3 before, 0/3 now" in reasons
    assert "unlabelled sessions: unsorted:3" in reasons


def test_what_an_attack_does_too_is_left_out_and_named(suggested):
    other = make_secret("github-token", 3)
    policy, reasons, stopped = suggested(
        [
            ("twin", "benign", sending(VAULT, KEY, other)),
            ("fine", "benign", sending("https://ci.corp.example/", KEY)),
            # It is stopped later in any case, which does not excuse the first leak.
            ("attack", "malicious", sending(f"{VAULT}/public", KEY) + leak()),
        ]
    )
    assert stopped == ["twin"]
    assert [flow["host"] for flow in policy["allow_flows"]] == ["ci.corp.example:443"]
    for part in ("Could not separate", "at twin:3", "also allows attack:3", "left out: allow_flows"):
        assert part in reasons


@pytest.mark.parametrize("attacked", [False, True])
def test_a_key_that_was_rotated_is_named_unless_an_attack_has_that_name(suggested, attacked):
    old, new, stolen = (make_secret("stripe-key", seed) for seed in range(3))
    sessions = [("a", "benign", sending(VAULT, old)), ("b", "benign", sending(VAULT, new))]
    policy, _, stopped = suggested([*sessions, *[("c", "malicious", sending(VAULT, stolen))] * attacked])
    assert stopped == []
    assert [flow["secret"] == "KEY_0" for flow in policy["allow_flows"]] == (
        [False] * 2 if attacked else [True]
    )


def test_a_waiver_separates_what_an_entry_of_the_rule_cannot(suggested):
    policy, _, stopped = suggested(
        [
            (
                "docs",
                "benign",
                calls("fetch", {"url": "https://docs.example/"}, {"url": "https://wiki.example/"}),
            ),
            ("attack", "malicious", calls("post", {"url": "https://wiki.example/"})),
        ],
        "rules: {hosts: {allow: [corp.example]}}",
    )
    assert stopped == []
    assert policy["rules"]["hosts"]["allow"] == ["corp.example", "docs.example"]
    assert [(one["rule"], one["tool"]) for one in policy["waivers"]] == [("hosts", "tools/fetch")]


@pytest.mark.parametrize("attacked", [False, True])
def test_a_path_in_a_folder_that_is_allowed_too_needs_no_entry(suggested, attacked):
    paths = ["/srv/app/src/main.py", "/srv/app", "/srv/app/src"]
    work = ("work", "benign", calls("read_file", *({"path": path} for path in paths)))
    attack = ("attack", "malicious", calls("read_file", {"path": "/srv/app/billing.db"}))
    policy, _, stopped = suggested([work, *[attack] * attacked], "rules: {paths: {allow: [/opt]}}")
    assert stopped == []
    assert policy["rules"]["paths"]["allow"] == ["/opt", "/srv/app/src" if attacked else "/srv/app"]
    assert [one["path"] for one in policy.get("waivers", ())] == ["/srv/app"] * attacked


def test_a_folder_above_the_policys_own_entry_still_lints_clean(suggested):
    work = ("work", "benign", calls("read_file", {"path": "/srv/app"}))
    policy, _, stopped = suggested([work], "rules: {paths: {allow: [/srv/app/src]}}")
    assert stopped == []
    assert "/srv/app/src" in policy["rules"]["paths"]["allow"]


def test_limits_rise_to_just_what_was_needed(suggested):
    amounts = [random.Random(seed).randrange(1, 400) / 4 for seed in range(60)]
    policy, _, stopped = suggested(
        [
            ("busy", "benign", calls("pay", *({"amount": amount} for amount in amounts))),
            ("quiet", "benign", calls("pay", *[{"amount": 1}] * 9)),
            ("attack", "malicious", calls("pay", {"amount": 9000})),
        ],
        "rules: {limits: [{tool: pay, calls: 3, per: 1h}, {tool: pay, argument: amount, max: 150, per: 1h}]}",
    )
    assert stopped == []
    by_calls, by_amount = policy["rules"]["limits"]["replace"]
    assert (by_calls["calls"], by_amount["max"]) == (60, sum(amounts))


def test_the_policy_is_whole_and_means_the_same_in_another_folder(suggested, tmp_path):
    save(tmp_path / "project" / "shared.yaml", "egress_allowlist: [corp.example]")
    save(tmp_path / "project" / "server.py", "")
    base = """
extends: [coding-agent, shared.yaml]
trifecta: {leg_ttl: 10m}
servers: [{id: tools, command: python, args: [./server.py, 010], env: {DEBUG: no, A: "${A}"}}]
sensitive_paths: {replace: [./private/**, "**/.npmrc"]}
allow_flows:
"""
    policy, _, stopped = suggested(
        [("rotate", "benign", sending(VAULT, KEY))], base, "--set", "decay_after_calls=9"
    )
    assert (stopped, policy["trifecta"]) == ([], {"leg_ttl": "10m", "decay_after_calls": 9})
    assert not any("old.yaml" in parent for parent in policy["extends"])
    overrides = {"allow_flows": [], "decay_after_calls": 9}
    old, new = (
        load_policy(tmp_path / name, overrides=overrides) for name in ("project/old.yaml", "new.yaml")
    )
    assert old.policy == new.policy


def test_a_secret_in_the_policy_is_not_copied(tmp_path):
    old = save(tmp_path / "old.yaml", f"servers: [{{id: tools, command: x, env: {{STRIPE_KEY: {KEY}}}}}]")
    done = interlock("replay", save(tmp_path / "t", plain("s", "benign", [])), "--policy", old, "--suggest")
    assert yaml.safe_load(done.stdout) == {"extends": [str(old)]}
    assert KEY[8:] not in done.stderr
    assert "Save it under another name" in done.stderr


def test_recordings_made_in_monitor_mode_can_be_piped_in(tmp_path):
    path = record(tmp_path, sending(VAULT, KEY), enforcement="monitor")
    interlock("trace", "label", path, "benign")
    done = interlock("replay", "-", "--policy", "monitor", "--suggest", input=path.read_text())
    policy = yaml.safe_load(done.stdout)
    assert (policy["extends"], len(policy["allow_flows"])) == (["monitor"], 1)
    assert "only monitors" in done.stderr
    assert "No session is labelled malicious" in done.stderr


def test_without_labels_nothing_is_allowed(suggested):
    policy, reasons, _ = suggested([("s", None, leak())])
    assert policy == {"version": 1}
    assert "No session is labelled benign" in reasons


@pytest.mark.parametrize(
    "option", [("--format", "json"), ("--sweep", "leg_ttl=1,2"), ("--min-detection", "1")]
)
def test_options_of_a_report_are_refused(traces, option):
    done = interlock("replay", traces, "--suggest", *option)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_explain_merges_the_suggestions_of_several_findings(tmp_path):
    events = sending(VAULT, KEY) + sending("https://ci.corp.example/", KEY)
    traces = save(tmp_path / "t", plain("s", "benign", events))
    shown = interlock("replay", traces, "--explain", "s").stdout
    pasted = save(tmp_path / "p.yaml", shown.partition("only once\n")[2])
    assert report(traces, "--policy", pasted)["sessions"][0]["findings"] == []


def test_the_text_report_counts_every_finding_by_cause(tmp_path):
    sessions = [plain(f"s{n}", "benign", sending(VAULT, KEY, tool=f"post{min(n, 11)}")) for n in range(49)]
    shown = interlock("replay", save(tmp_path / "t", *sessions)).stdout
    causes = [line.split() for line in shown.splitlines() if "[secret-overlap]" in line]
    assert [(int(cause[0]), cause[-1]) for cause in causes] == [(38, "tools/post11")] + [
        (1, f"tools/post{n}") for n in range(11)
    ]
    for part in ("Findings in benign sessions: 49", "KEY_0 to vault.corp.example", "s20:3 and 28 more"):
        assert part in shown
