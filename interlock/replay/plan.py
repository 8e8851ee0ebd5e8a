"""From a replay's options to the policies that it compares."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from interlock.engine.engine import Engine
from interlock.model.errors import InterlockError
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import LoadedPolicy, load_policy
from interlock.policy.overrides import parse_assignment
from interlock.replay.job import Job, Seed
from interlock.replay.sweep import Sweep, parse_sweep
from interlock.system.home import local_key
from interlock.trace.keys import Keyring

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


def _read_seed(path: Path) -> Seed:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SEED_BYTES + 1)
    except OSError as error:
        raise InterlockError(
            f"Cannot read {path}: {error.strerror}.", "Give --secrets a file, such as a dotenv file."
        ) from None
    if len(content) > MAX_SEED_BYTES:
        raise InterlockError(f"{path} is over {MAX_SEED_BYTES >> 20} MiB.", "Give --secrets a smaller file.")
    return Seed(str(path), content)


def make_plan(
    policy: Path | str | None,
    *,
    assignments: Sequence[str] = (),
    sweep: str | None = None,
    against: str | None = None,
    secrets: Sequence[Path] = (),
    keys: Sequence[Path] = (),
    as_recorded: bool = False,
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
        as_recorded=as_recorded,
    )
    return Plan(job, loaded, tuple(overrides), old, swept)
