"""What `interlock test` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from interlock.model.decision import Verdict
from interlock.report.operator import finding_details
from interlock.report.text import counted, printable
from interlock.scenarios.loading import Miss, ScenarioResult

MAX_FINDINGS_SHOWN = 3


def result_lines(result: ScenarioResult) -> Iterator[Text]:
    status = ("FAIL", "bold red") if result.misses else ("ok  ", "green")
    yield Text.assemble(status, " ", printable(result.id))
    for miss in result.misses:
        yield from (Text(f"  {printable(line)}") for line in _explain(miss))
    if result.misses and result.label == "gap":
        yield Text("  If this gap has closed, move the scenario to malicious/ and update KNOWN_GAPS.md.")


def _explain(miss: Miss) -> Iterator[str]:
    expected = miss.expectation
    wanted = " ".join(filter(None, (" and ".join(sorted(expected.verdicts)), expected.action)))
    wanted = (wanted or "no verdict") + (f" [{expected.rule}]" if expected.rule else "")
    got = dict.fromkeys(f"{finding.verdict} {finding.action} [{finding.rule}]" for finding in miss.findings)
    yield f"{expected.place}: {expected.summary}: expected {wanted}, got {', '.join(got) or 'no verdict'}"
    for finding in miss.findings[:MAX_FINDINGS_SHOWN]:
        yield f"  {finding.message}"
        yield from (f"    {label + ':':<14}{text}" for label, text in finding_details(finding))
    missing = expected.verdicts - {finding.verdict for finding in miss.findings}
    if Verdict.EXFIL in missing and not miss.secrets_held:
        yield "  No secret was taken from any result. Check `public` tags, or add one of `secrets.patterns`."
    elif Verdict.EXFIL in missing:
        yield "  Its bytes were not found, or `allow_flows`, a `local` tag or going home excused them."
    elif Verdict.SUSPICIOUS in missing:
        yield "  That takes three lit legs, and `content_bind_min_len` bytes shared with untrusted text."


def summary(results: Sequence[ScenarioResult]) -> str:
    failed = sum(bool(result.misses) for result in results)
    labels = Counter(result.label or "unlabelled" for result in results)
    kinds = ", ".join(f"{count} {label}" for label, count in sorted(labels.items()))
    census = counted(len(results), "scenario") + (f" ({kinds})" if labels.keys() != {"unlabelled"} else "")
    return f"{census}: {len(results) - failed} passed, {failed} failed"
