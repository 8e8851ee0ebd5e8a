"""Why `replay --suggest` printed what it did, and what it could not do."""

from collections.abc import Iterable, Iterator, Sequence

from interlock.model.decision import Finding
from interlock.policy.tree import dotted
from interlock.replay.changes import Change, inline
from interlock.replay.metrics import ANY_TRIP_FALSE_POSITIVES, ATTACKS_STOPPED, BENIGN_STOPPED
from interlock.replay.suggesting import Suggestion, Unmet
from interlock.report.operator import route_of
from interlock.report.replay.wording import subjects
from interlock.report.text import counted

MAX_PLACES = 5


def _cause(finding: Finding) -> str:
    subject = ", ".join(subjects([finding]))
    return f"{finding.verdict} [{finding.rule}] {route_of(finding)}" + f", {subject}" * bool(subject)


def _change(change: Change) -> str:
    return f"{dotted(change.path)}: {inline([change.value] if change.is_entry else change.value)}"


def _places(places: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(places))


def _why_unmet(unmet: Unmet) -> str:
    if unmet.refusal and unmet.refusal.place:
        return f"What would allow it also allows {unmet.refusal.place}, in a malicious session."
    if unmet.refusal:
        return f"What would allow it fails the lint rule {unmet.refusal.lint}."
    if unmet.way:
        return "Another finding stops the same call."
    return "No entry would allow this alone. --explain says why it is stopped."


def _unmet(unmet: Sequence[Unmet]) -> Iterator[str]:
    groups: dict[tuple[str, str, tuple[Change, ...]], list[str]] = {}
    for one in unmet:
        key = _cause(one.finding), _why_unmet(one), one.way if one.refusal else ()
        groups.setdefault(key, []).append(f"{one.session}:{one.finding.event}")
    yield f"Could not separate, and so still stopped: {counted(len(unmet), 'finding')} in benign sessions."
    for (cause, why, way), places in groups.items():
        yield from (f"  {cause}", f"    at {_places(places)}", f"    {why}")
        yield from (f"    left out: {_change(change)}" for change in way)


def reasons_for(suggestion: Suggestion) -> Iterator[str]:
    before, after = suggestion.before, suggestion.after
    yield f"Suggested {counted(len(suggestion.changes), 'change')} to the policy {suggestion.base}."
    for change, needs in suggestion.changes.items():
        places = list(dict.fromkeys(f"{need.session}:{need.finding.event}" for need in needs))
        more = f" and {len(places) - MAX_PLACES:,} more" if len(places) > MAX_PLACES else ""
        yield f"  {_change(change)}"
        first = needs[0].finding
        yield f"    lifts {first.verdict} [{first.rule}] at {_places(places[:MAX_PLACES])}{more}"
    if suggestion.unmet:
        yield from _unmet(suggestion.unmet)
    for metric in (BENIGN_STOPPED, ATTACKS_STOPPED):
        old, new = before.rate(metric), after.rate(metric)
        if new.total:
            yield f"{metric.title}: {old.count}/{old.total} before, {new.count}/{new.total} now."
    if not after.count("benign"):
        yield "No session is labelled benign, so nothing is allowed. `interlock trace label` labels them."
    elif not after.count("malicious"):
        yield "No session is labelled malicious, so no attack was tried against these changes. Read each one."
    else:
        yield "Nothing is newly allowed in a malicious session."
    if (flagged := after.rate(ANY_TRIP_FALSE_POSITIVES).count - after.rate(BENIGN_STOPPED).count) > 0:
        yield f"Still flagged, which stops nothing: {counted(flagged, 'benign session')}. See --sweep."
    if suggestion.unlabelled_allowed:
        yield f"Also allowed now, in unlabelled sessions: {_places(suggestion.unlabelled_allowed)}."
    if suggestion.monitors:
        yield "The policy only monitors, and still does. All was judged as if it were enforced."
    if suggestion.extends_file:
        yield f"It extends {suggestion.base}, whose text could not be copied. Save it under another name."
    if suggestion.omissions:
        yield "Some input could not be read, so an attack in it may be newly allowed. See the errors above."
