"""Findings and notices on stderr, as plain text, because clients copy it into log files."""

import contextlib
import sys

from interlock.model.decision import Activity, Finding, Notice, SecretInCall
from interlock.model.secret import Origin, SecretRef
from interlock.report.text import printable

MAX_TOLD_SECRETS = 100


def route_of(place: Activity | Finding | Origin) -> str:
    """`SERVER/TOOL`, or as much of it as is known."""
    return "/".join(filter(None, (place.server, place.tool)))


def describe_origin(origin: Origin) -> str:
    if origin.configured:
        return f"the configuration of {origin.server}"
    route = route_of(origin)
    place = f"{origin.path} through {route}" if origin.path and route else origin.path or route
    return f"{place} (event {origin.event})" if origin.event else place


def _describe_secret(secret: SecretRef) -> str:
    label = " ".join(filter(None, (secret.kind, secret.name, secret.preview)))
    return f"{label} (fingerprint {secret.fingerprint})"


def _describe_other(one: SecretInCall, finding: Finding) -> str:
    parts = [_describe_secret(one.secret)]
    if finding.secret and one.secret.origin != finding.secret.origin:
        parts.append(f"read from {describe_origin(one.secret.origin)}")
    if one.chain != finding.chain:
        parts.append(f"form {' > '.join(one.chain)}")
    if one.bytes_left:
        parts.append(f"{one.bytes_left} bytes of it had already left")
    return ", ".join(parts)


def finding_details(finding: Finding, most: int | None = None) -> list[tuple[str, str]]:
    """The evidence as labelled lines, with at `most` so many further secrets."""
    route = route_of(finding)
    rows = []
    if finding.secret:
        rows += [
            ("secret", _describe_secret(finding.secret)),
            ("read from", describe_origin(finding.secret.origin)),
        ]
    rows += (("and secret", _describe_other(one, finding)) for one in finding.others[:most])
    if most is not None and len(finding.others) > most:
        rows.append(("and", f"{len(finding.others) - most:,} more, which `interlock audit secrets` lists"))
    if finding.destination and finding.destination != route:
        rows.append(("going to", f"{finding.destination} through {route}"))
    elif route:
        rows.append(("going to" if finding.destination else "at", route))
    if finding.chain:
        rows.append(("form", " > ".join(finding.chain)))
    if finding.bytes_left:
        rows.append(("already left", f"{finding.bytes_left} bytes of it"))
    if finding.excerpt:
        source = f" from {describe_origin(finding.excerpt_origin)}" if finding.excerpt_origin else ""
        rows.append(("traced to", f'"{finding.excerpt}"{source}'))
    if finding.fix:
        rows.append(("to allow", finding.fix))
    return rows


def render(news: Finding | Notice) -> str:
    if isinstance(news, Notice):
        return f"interlock: {printable(news.message, keep_lines=True)}".replace("\n", "\n  ") + "\n"
    action = "held for approval" if news.asked else news.action
    lines = [f"interlock: {news.verdict} {action} [{news.rule}] {news.message}"]
    lines += [f"  {label + ':':<14}{text}" for label, text in finding_details(news, MAX_TOLD_SECRETS)]
    return "".join(f"{printable(line)}\n" for line in lines)


def tell_operator(news: Finding | Notice) -> None:
    # A client that has closed our stderr must not take the firewall down with it.
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.write(render(news))
        sys.stderr.flush()
