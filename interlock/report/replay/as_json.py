"""The JSON report, as schemas/report.schema.json describes it. Each session is a line of its own."""

import json
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from interlock.model.decision import Finding
from interlock.model.policy import policy_digest
from interlock.model.values import Json, JsonObject
from interlock.policy.loader import LoadedPolicy
from interlock.replay.judging import ChangedEvent, ChangeKind
from interlock.replay.metrics import METRICS, Marks, Tally
from interlock.replay.plan import NoChoice
from interlock.replay.results import GateResult, Results
from interlock.replay.scoring import Score

REPORT_VERSION = 1
_COUNTED_APART = {"total": Marks(0), "exfil": Marks.EXFIL, "tripped": Marks.TRIPPED, "stopped": Marks.STOPPED}


def _rates(tally: Tally) -> JsonObject:
    rates = {metric.name: tally.rate(metric) for metric in METRICS}
    return {
        "metrics": {name: {"count": rate.count, "total": rate.total} for name, rate in rates.items()},
        "intervals": {
            name: [round(end, 6) for end in rate.interval] if rate.total else None
            for name, rate in rates.items()
        },
    }


def _policy(loaded: LoadedPolicy) -> JsonObject:
    return {"name": loaded.name, "digest": policy_digest(loaded.policy)}


def finding_as_json(finding: Finding) -> JsonObject:
    fields: JsonObject = msgspec.to_builtins(finding)
    if finding.confidence is not None:
        fields |= {"variant": finding.variant, "confidence": finding.confidence}
    return fields


def _change(change: ChangedEvent) -> JsonObject:
    before, after = (list(map(finding_as_json, side)) for side in (change.before, change.after))
    return {"event": change.event, "kind": change.kind, "before": before, "after": after}


def _session(results: Results, score: Score) -> JsonObject:
    findings = list(map(finding_as_json, score.findings))
    for fields, finding in zip(findings, score.findings, strict=True):
        if line := results.policy_line(score, finding.policy_key):
            fields["policy_line"] = line
    details = {
        "changes": list(map(_change, score.changes)),
        "differences": list(map(_change, score.differences or ())),
        "recorded_policies": score.recorded_policies,
        "unevaluated": msgspec.to_builtins(score.unevaluated),
    }
    session = {"id": score.id, "label": score.label, "file": score.file, "findings": findings}
    return session | {name: value for name, value in details.items() if value}


def _summary(results: Results, checks: Sequence[GateResult]) -> Iterator[tuple[str, Json]]:
    plan, tally = results.plan, results.tally
    yield from {
        "report": REPORT_VERSION,
        "complete": results.complete,
        "policy": _policy(plan.policy),
        "monitor": results.monitored,
        "left_when_recorded": results.left,
    }.items()
    if plan.against:
        changes = {kind.value: results.changes[kind] for kind in ChangeKind}
        yield "changes", changes | {"unevaluated": results.unevaluated}
        yield "against", _policy(plan.against) | _rates(results.old_tally)
    yield from _rates(tally).items()
    yield "unlabelled", {key: tally.count(None, mark) for key, mark in _COUNTED_APART.items()}
    yield "gaps", {key: tally.count("gap", mark) for key, mark in _COUNTED_APART.items()}
    if plan.job.as_recorded:
        yield "as_recorded", {"recordings": results.recordings, "differences": results.differences}
    if sweep := plan.sweep:
        yield "sweep_key", sweep.key
        points = zip(sweep.values, results.swept, strict=True)
        yield "sweep", [{"value": value} | _rates(swept) for value, swept in points]
        best = results.recommendation(sweep)
        if isinstance(best, NoChoice):
            yield from {"recommendation": None, "no_choice": best.reason}.items()
        else:
            value, reason = sweep.values[best.index], " ".join(best.reasons)
            yield "recommendation", {"value": value, "policy_line": best.policy_line, "reason": reason}
    if checks:
        yield "gate", {"passed": all(check.passed for check in checks), "checks": msgspec.to_builtins(checks)}
    yield "problems", msgspec.to_builtins(results.problems)


def json_array(items: Iterable[Json]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield f"{',' if index else ''}\n  {json.dumps(item)}"
    yield "\n ]"


def json_report(results: Results, checks: Sequence[GateResult]) -> Iterator[str]:
    yield "{"
    for name, value in _summary(results, checks):
        yield f'\n "{name}": {json.dumps(value)},'
    yield '\n "sessions": '
    yield from json_array(_session(results, score) for score in results.scores())
    yield "\n}\n"
