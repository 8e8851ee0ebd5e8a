import contextlib
import json
import queue
import signal
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema
import pytest
import yaml
from msgspec.structs import replace
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from slack_sdk.models.blocks import Block

from interlock.audit import alerts
from interlock.audit.alerts import Alerter, deliver
from interlock.audit.metrics import MetricsObserver, MetricsServer
from interlock.model.decision import Action, Decision, Finding, Verdict
from interlock.model.events import Skipped
from interlock.model.operations import Alerts, AlertTarget
from tests.support.client import is_blocked, proxied, wait_until
from tests.support.command import INTERLOCK
from tests.support.needs import ROOT
from tests.support.secrets import make_dotenv
from tests.support.servers import fixture

DOTENV, SECRETS = make_dotenv()
KEY = SECRETS["STRIPE_SECRET_KEY"]
FINDING = Finding(
    3, Verdict.EXFIL, Action.PREVENTED, "secret-overlap", "To <!channel> & *all* " * 200, server="web"
)
ALERT = alerts.Alert(datetime.now(UTC), "host", "session", FINDING)


class Receiver(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, then 202. A None never answers."""

    def __init__(self, statuses):
        self.posts, self.released = queue.Queue(), threading.Event()
        self.statuses = statuses = list(statuses)
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.posts.put((self.path, self.headers, body))
                status = statuses.pop(0) if statuses else 202
                if status is None:
                    receiver.released.wait()
                self.send_response(status or 202)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


def leak(client, tmp_path):
    (tmp_path / ".env").write_text(DOTENV)
    client.initialize()
    client.call("read_file", path=str(tmp_path / ".env"))
    return client.call("send_message", text=KEY)


def run_with(tmp_path, policy):
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    return proxied("--policy", tmp_path / "policy.yaml", "--sensor", "disabled", "--", *fixture())


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get(address, path):
    with urllib.request.urlopen(f"http://{address}{path}", timeout=60) as response:
        return response.read().decode()


@pytest.mark.needs("promtool")
def test_metrics_count_a_leak_and_satisfy_promtool(tmp_path):
    address = free_address()
    with run_with(tmp_path, {"metrics": {"listen": address}}) as client:
        assert is_blocked(leak(client, tmp_path))
        scraped, health = get(address, "/metrics"), get(address, "/healthz")
    assert (
        'interlock_decisions_total{action="prevented",variant="A_chained_tool",verdict="EXFIL"} 1.0'
        in scraped
    )
    assert ("interlock_tainted_secrets 3.0" in scraped, health) == (True, "ok\n")
    checked = subprocess.run(["promtool", "check", "metrics"], input=scraped, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("fail_closed", [True, False])
def test_a_full_disk_is_loud_and_follows_fail_closed(tmp_path, fail_closed):
    address = free_address()
    policy = {"audit": {"path": "/dev/full"}, "fail_closed": fail_closed, "metrics": {"listen": address}}
    with run_with(tmp_path, policy) as client:
        client.initialize()
        assert is_blocked(client.call("echo", text="hello")) == fail_closed
        wait_until(lambda: "No space left on device" in client.stderr)
        with pytest.raises(urllib.error.HTTPError, match="503"):
            get(address, "/healthz")


def test_sighup_reloads_the_policy_and_keeps_taint(tmp_path):
    with run_with(tmp_path, {"enforcement": "monitor"}) as client:
        assert not is_blocked(leak(client, tmp_path))
        for text, news in (("enforcement: block", "Reloaded"), ("enforcement: [", "old policy stays")):
            (tmp_path / "policy.yaml").write_text(text)
            client.process.send_signal(signal.SIGHUP)
            wait_until(lambda news=news: news in client.stderr)
            assert is_blocked(client.call("send_message", text=KEY))


def test_every_target_hears_of_a_leak_and_none_learns_the_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "t0ken")
    with Receiver([]) as receiver:
        targets = [
            {"type": "webhook", "url": f"{receiver.url}/webhook", "headers": {"X-Auth": "${HOOK_TOKEN}"}},
            {"type": "slack", "url": f"{receiver.url}/slack"},
            {"type": "pagerduty", "url": f"{receiver.url}/pagerduty", "routing_key": "${HOOK_TOKEN}"},
            {"type": "ocsf", "url": f"{receiver.url}/ocsf"},
            {"type": "ocsf", "path": "findings.jsonl"},
        ]
        with run_with(tmp_path, {"alerts": {"targets": targets}}) as client:
            leak(client, tmp_path)
            posts = {
                path: (headers, body)
                for path, headers, body in (receiver.posts.get(timeout=60) for _ in range(4))
            }
            wait_until(lambda: (tmp_path / "findings.jsonl").exists())
    assert (posts["/webhook"][0]["X-Auth"], posts["/pagerduty"][1]["routing_key"]) == ("t0ken", "t0ken")
    assert posts["/webhook"][1]["finding"]["verdict"] == "EXFIL"
    assert json.loads((tmp_path / "findings.jsonl").read_text())["class_uid"] == 2004
    assert KEY[8:-4] not in json.dumps([body for _, body in posts.values()])


@pytest.mark.parametrize(
    ("statuses", "tries", "lost"),
    [([500, 429], 3, []), ([401] * 7, 8, ["alert-delayed"]), ([400], 1, ["alert-failed"])],
)
def test_an_alert_is_retried_until_the_target_takes_or_refuses_it(statuses, tries, lost, monkeypatch):
    monkeypatch.setattr("interlock.audit.alerts.FIRST_BACKOFF", 0.01)
    monkeypatch.setattr("interlock.audit.alerts.FLUSH_SECONDS", 60)
    losses = []
    with Receiver(statuses) as receiver:
        alerter = Alerter(
            Alerts((AlertTarget("webhook", f"{receiver.url}/s3cret"),)), lambda *loss: losses.append(loss)
        )
        alerter.decided("s", Skipped(), Decision(3, (FINDING,)), 0)
        alerter.close()
    assert (receiver.posts.qsize(), [kind for kind, _ in losses], "s3cret" in str(losses)) == (
        tries,
        lost,
        False,
    )


def test_a_stalled_target_costs_a_bounded_queue_and_one_message():
    losses = []
    with Receiver([None]) as receiver:
        settings = Alerts((AlertTarget("webhook", receiver.url),), max_queued=5, timeout=60)
        alerter = Alerter(settings, lambda kind, message: losses.append(message))
        alerter.decided("s", Skipped(), Decision(3, (FINDING,)), 0)
        receiver.posts.get(timeout=60)
        alerter.decided("s", Skipped(), Decision(3, (FINDING,) * 100), 0)
        assert (len(losses), len(list(filter(None, losses)))) == (96, 1)


def test_alerts_outlive_an_outage_and_a_crash(tmp_path, interlock_home):
    with Receiver([503] * 1000) as receiver:
        policy = {"alerts": {"targets": [{"type": "webhook", "url": f"{receiver.url}/s3cret"}]}}
        with run_with(tmp_path, policy) as client:
            assert is_blocked(leak(client, tmp_path))
            client.process.kill()
            client.process.wait()
        [spooled] = interlock_home.glob("alerts/*/*")
        assert not any(text in str(spooled) + spooled.read_text() for text in ("s3cret", KEY[8:-4]))
        receiver.statuses.clear()
        receiver.posts = queue.Queue()
        with run_with(tmp_path, policy):
            assert receiver.posts.get(timeout=60)[2]["finding"]["verdict"] == "EXFIL"
            wait_until(lambda: not spooled.exists())


def test_two_processes_send_each_alert_once_and_in_order(monkeypatch):
    monkeypatch.setattr("interlock.audit.alerts.FLUSH_SECONDS", 60)
    with Receiver([]) as receiver:
        alerters = [Alerter(Alerts((AlertTarget("webhook", receiver.url),)), print) for _ in range(2)]
        for number in range(20):
            unchecked = replace(FINDING, event=number, verdict=Verdict.UNCHECKED)
            alerters[number % 2].decided("s", Skipped(), Decision(number, (unchecked,)), 0)
        for alerter in alerters:
            alerter.close()
    assert [body["finding"]["event"] for _, _, body in receiver.posts.queue] == list(range(20))


def test_an_alert_that_cannot_be_saved_is_still_sent(interlock_home):
    with Receiver([]) as receiver:
        alerter = Alerter(Alerts((AlertTarget("webhook", receiver.url),)), print)
        (interlock_home / "alerts").write_text("not a folder")
        alerter.decided("s", Skipped(), Decision(3, (FINDING,)), 0)
        assert receiver.posts.get(timeout=60)[2]["id"] == "s/3/EXFIL"
        alerter.close()


@pytest.mark.parametrize(("verdict", "action"), list(zip(Verdict, Action, strict=True)))
def test_a_detection_finding_fits_the_ocsf_schema(verdict, action):
    schemas = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=alerts.OCSF_VERSION))
    record = json.loads(
        json.dumps(alerts.ocsf(replace(ALERT, finding=replace(FINDING, verdict=verdict, action=action))))
    )
    jsonschema.validate(record, schemas.get_class_schema("detection_finding", record["metadata"]["profiles"]))
    assert record["type_uid"] == 200401


def test_a_slack_message_passes_slacks_own_checks_and_mentions_nobody():
    message = alerts.slack(ALERT)
    for block in Block.parse_all(message["blocks"]):
        block.validate_json()
    assert "<!channel>" not in json.dumps(message)


def test_a_pagerduty_event_keeps_to_the_events_api():
    event = alerts.pagerduty(ALERT, "key")
    assert (event["event_action"], len(event["payload"]["summary"])) == ("trigger", 1024)
    assert (event["payload"]["severity"], event["payload"]["source"]) == ("critical", "host")


@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize("unit", sorted((ROOT / "deploy/systemd").iterdir()), ids=lambda unit: unit.name)
def test_systemd_accepts_the_units(unit, tmp_path):
    (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/interlock/bin/interlock", INTERLOCK))
    checked = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / unit.name], capture_output=True, text=True
    )
    assert (checked.returncode, unit.name in checked.stderr) == (0, False), checked.stderr


def test_an_alert_for_loopback_does_not_go_through_the_environments_proxy(monkeypatch):
    with Receiver([]) as target, Receiver([]) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        deliver(ALERT, AlertTarget(type="webhook", url=target.url), 60)
        assert (target.posts.qsize(), proxy.posts.qsize()) == (1, 0)


def test_every_address_includes_ipv4_on_a_node_without_ipv6(monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)
    monkeypatch.setattr(MetricsServer, "server_bind", lambda self: self.socket.bind(("127.0.0.1", 0)))
    with contextlib.closing(MetricsServer("[::]:0", MetricsObserver(int, lambda: (0, 0)))) as endpoint:
        assert (endpoint.socket.family, endpoint.server_address) == (socket.AF_INET, ("", 0))


def test_health_can_be_probed_with_head():
    with contextlib.closing(MetricsServer("127.0.0.1:0", MetricsObserver(int, lambda: (0, 0)))) as endpoint:
        probe = urllib.request.Request(
            f"http://127.0.0.1:{endpoint.server_address[1]}/healthz", method="HEAD"
        )
        with urllib.request.urlopen(probe, timeout=60) as response:
            assert response.status == 200


def test_only_a_pagerduty_target_has_a_default_address(monkeypatch):
    posted = []
    monkeypatch.setattr(alerts, "_post", lambda url, *_: posted.append(url))
    monkeypatch.setitem(alerts._PAYLOADS, "webhook", str)
    deliver(None, AlertTarget(type="webhook", url=""), 1)
    assert posted == [""]
