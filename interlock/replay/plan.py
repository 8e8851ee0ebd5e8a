"""From a replay's options to the policies that it compares, and from a sweep's scores to its best value."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import yaml
from msgspec import Struct

from interlock.engine.engine import Engine
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.values import Json
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import LoadedPolicy, load_policy, parse_assignment, resolve_key
from interlock.replay import metrics
from interlock.replay.judging import Job, OwnPaths, SeedFile
from interlock.replay.metrics import Metric, Tally, moving_metrics
from interlock.session.facts import own_files, own_keys
from interlock.system.accounts import homes_of
from interlock.system.home import default_home, local_key
from interlock.trace.keys import Keyring
from interlock.trace.session import Label

MAX_VALUES = 256
WORTH_A_CHANGE = Fraction(1, 100)
"""The least gain in the soft signal for which the present value is given up."""
MAX_COST = Fraction(1, 2)
"""A value that hits more of the benign sessions is not recommended, whatever it catches."""
_EXAMPLE = "Write --sweep content_bind_min_len=8,16,32, or a range such as content_bind_min_len=8..64:8."
_NUMBER = r"(\d{1,12}(?:\.\d{1,12})?)([A-Za-z]*)"
_RANGE = re.compile(rf"{_NUMBER}(?:\.\.|:|-){_NUMBER}(?::{_NUMBER})?")
# Proof first, then what is stopped, then the soft signal: each a gain, less what it costs in benign sessions.
TRADE_OFFS = (
    (metrics.DETECTION, metrics.EXFIL_FALSE_POSITIVES),
    (metrics.ATTACKS_STOPPED, metrics.BENIGN_STOPPED),
    (metrics.SOFT_DETECTION, metrics.ANY_TRIP_FALSE_POSITIVES),
)


class Sweep(Struct, frozen=True):
    key: str
    values: tuple[Json, ...]
    policies: tuple[Policy, ...]


class Recommendation(Struct, frozen=True):
    index: int
    policy_line: str
    reasons: tuple[str, ...]
    is_current: bool


class NoChoice(Struct, frozen=True):
    """The sessions speak for no value."""

    reason: str


def _items(listed: str) -> Iterator[str]:
    """Split at the commas that are outside brackets and quotes."""
    depth, quote, start = 0, "", 0
    for position, character in enumerate(listed):
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"":
            quote = character
        elif character in "[{]}":
            depth += 1 if character in "[{" else -1
        elif character == "," and not depth:
            yield listed[start:position]
            start = position + 1
    yield listed[start:]


def _expand(item: str) -> list[str]:
    if not (match := _RANGE.fullmatch(item)):
        return [item]
    first, last, step = (Decimal(digits or 1) for digits in match.groups()[::2])
    units = {unit for unit in match.groups()[1::2] if unit}
    if len(units) > 1 or not step:
        raise InterlockError(f"The range {item} needs one unit, and a step above 0.", _EXAMPLE)
    count = min(int(abs(last - first) / step), MAX_VALUES) + 1
    stride = step if last >= first else -step
    return [f"{first + stride * index}{''.join(units)}" for index in range(count)]


def parse_sweep(text: str) -> tuple[str, tuple[Json, ...]]:
    """The dotted key, and its values in the order given."""
    key, _, listed = text.partition("=")
    written = [value for item in _items(listed) if item.strip() for value in _expand(item.strip())]
    if not written:
        raise InterlockError("--sweep needs a key and its values.", _EXAMPLE)
    if len(written) > MAX_VALUES:
        raise InterlockError(
            f"--sweep takes at most {MAX_VALUES} values.", "Use a larger step, as in 8..512:8."
        )
    dotted = resolve_key(key.strip())
    return dotted, tuple(parse_assignment(f"{dotted}={value}")[1] for value in written)


def as_yaml(value: Json) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=1 << 20).strip()[1:-1]


def _policy_line(key: str, value: Json) -> str:
    top, *inner = key.split(".")
    for part in reversed(inner):
        value = {part: value}
    return f"{top}: {as_yaml(value)}"


def _share(tally: Tally, metric: Metric) -> Fraction:
    rate = tally.rate(metric)
    return Fraction(rate.count, rate.total or 1)


def _merit(tally: Tally) -> tuple[Fraction, ...]:
    net = [_share(tally, gain) - _share(tally, cost) for gain, cost in TRADE_OFFS]
    return (*net, *(-_share(tally, cost) for _, cost in TRADE_OFFS))


def _costs(moving: Sequence[Metric], tallies: Sequence[Tally], best: Tally) -> Iterator[str]:
    for metric in moving:
        lost = max(tally.rate(metric).count for tally in tallies) - best.rate(metric).count
        if metric.higher_is_better and lost:
            yield f"Its cost: {metric.title.lower()} counts {lost} fewer than at its highest."


def recommend(sweep: Sweep, tallies: Sequence[Tally], current: Policy) -> Recommendation | NoChoice:
    """Of equals, the present value wins, and then the first given."""
    labels: tuple[Label, ...] = ("benign", "malicious")
    if missing := [label for label in labels if not tallies[0].count(label)]:
        return NoChoice(
            f"No session is labelled {' or '.join(missing)}, and a value has to be weighed on both kinds."
        )
    moving = moving_metrics(tallies)
    deciding = next((pair for pair in TRADE_OFFS if set(pair) & set(moving)), None)
    if deciding is None:
        return NoChoice("Every value scores the same on these sessions.")
    index = max(range(len(tallies)), key=lambda i: (_merit(tallies[i]), sweep.policies[i] == current))
    comparison = "No other value leaves a wider gap between these two rates."
    if current in sweep.policies:
        present = sweep.policies.index(current)
        best, now = _merit(tallies[index]), _merit(tallies[present])
        if best[:2] == now[:2] and 0 < best[2] - now[2] < WORTH_A_CHANGE:
            index, comparison = present, "No other value widens the gap between them by a percentage point."
    tally = tallies[index]
    rates = " ".join(f"{one.title}: {tally.rate(one).count}/{tally.rate(one).total}." for one in deciding)
    gain, cost = (_share(tally, metric) for metric in deciding)
    if gain <= cost or cost > MAX_COST:
        fault = "does not tell attacks from benign work" if gain <= cost else "hits most benign sessions"
        return NoChoice(f"Even the best value, {as_yaml(sweep.values[index])}, {fault}. {rates}")
    line, reasons = _policy_line(sweep.key, sweep.values[index]), _costs(moving, tallies, tally)
    return Recommendation(index, line, (rates, comparison, *reasons), sweep.policies[index] == current)


MAX_SEED_BYTES = 64 * 1024 * 1024


class Plan(Struct, frozen=True):
    job: Job
    policy: LoadedPolicy
    assignments: tuple[str, ...] = ()
    """The dotted keys that `--set` changed."""
    against: LoadedPolicy | None = None
    sweep: Sweep | None = None

    def warnings(self) -> Iterator[str]:
        """A seed with no secret in it would make every false-positive figure look better than it is."""
        for seed in self.job.seeds:
            engine = Engine(self.job.policy, load_catalog())
            engine.seed(seed.content, seed.path)
            if not engine.held():
                yield f"{seed.path}: warning: This policy finds no secret in it, so nothing is tainted."


def _fingerprint_key() -> bytes:
    try:
        return local_key("fingerprint")
    except (InterlockError, OSError):  # replay must work with a read-only home, as in CI
        return os.urandom(32)


def _read_seed(path: Path) -> SeedFile:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SEED_BYTES + 1)
    except OSError as error:
        raise InterlockError(
            f"Cannot read {path}: {error.strerror}.", "Give --secrets a file, such as a dotenv file."
        ) from None
    if len(content) > MAX_SEED_BYTES:
        raise InterlockError(f"{path} is over {MAX_SEED_BYTES >> 20} MiB.", "Give --secrets a smaller file.")
    return SeedFile(str(path), content)


def own_paths(loaded: LoadedPolicy) -> OwnPaths:
    """What `protect_self` guards on this machine, also as a scenario spells it: with no home or folder."""
    bases = [(home, "~/") for home in homes_of(loaded.policy)]
    with suppress(OSError):  # the working folder may be gone
        bases.append((os.getcwd(), ""))

    def spellings(paths: Sequence[str]) -> tuple[str, ...]:
        shorter = [
            prefix + os.path.relpath(path, base)
            for path in filter(os.path.isabs, paths)
            for base, prefix in bases
            if Path(base) in Path(path).parents
        ]
        return (*paths, *shorter)

    usual = str(default_home())
    return OwnPaths(spellings([*own_keys(), f"{usual}/keys"]), spellings([*own_files(loaded), usual]))


def make_plan(
    policy: Path | str | None,
    *,
    assignments: Sequence[str] = (),
    sweep: str | None = None,
    against: str | None = None,
    secrets: Sequence[Path] = (),
    keys: Sequence[Path] = (),
    as_recorded: bool = False,
    keeps_all_evidence: bool = False,
) -> Plan:
    if as_recorded and (assignments or sweep or secrets):
        raise InterlockError(
            "--as-recorded changes nothing, so it cannot go with --set, --sweep or --secrets.",
            "Drop it to score under another policy.",
        )
    overrides = dict(map(parse_assignment, assignments))
    loaded = load_policy(policy, overrides=overrides)
    old = load_policy(against) if against is not None else None
    swept = None
    if sweep is not None:
        key, values = parse_sweep(sweep)
        policies = (load_policy(policy, overrides={**overrides, key: value}).policy for value in values)
        swept = Sweep(key, values, tuple(policies))
    job = Job(
        policy=loaded.policy,
        keyring=Keyring(keys),
        fingerprint_key=_fingerprint_key(),
        swept=swept.policies if swept else (),
        against=old.policy if old else None,
        seeds=tuple(map(_read_seed, secrets)),
        own=own_paths(loaded),
        as_recorded=as_recorded,
        keeps_all_evidence=keeps_all_evidence,
    )
    return Plan(job, loaded, tuple(overrides), old, swept)
