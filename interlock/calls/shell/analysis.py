"""The way into this package: analyse one command line, or one argument vector."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from interlock.calls.shell.effects import MAX_STEPS, Effects, OutOfStepsError
from interlock.calls.shell.flow import Follower
from interlock.calls.shell.walker import run_script
from interlock.calls.shell.words import NOTHING, Word
from interlock.model.catalog import Catalog

VARIABLES_PER_STEP = 8


def analyse(
    command: str | Sequence[str],
    catalog: Catalog,
    *,
    argument: str = "",
    cwd: str = "",
    user_home: str = "",
    environment: Mapping[str, str] = {},
    steps: int = MAX_STEPS,
) -> Effects:
    return follow(Effects(catalog, argument, cwd, user_home, steps), command, environment)


def follow(effects: Effects, command: str | Sequence[str], environment: Mapping[str, str]) -> Effects:
    effects.given = tuple(environment.items())
    try:
        effects.spend(len(environment) // VARIABLES_PER_STEP)
        prefix = {name: Word(value) for name, value in environment.items()}
        if isinstance(command, str):
            for name, value in prefix.items():
                effects.assign(name, value)
            effects.environment.export(prefix)
            effects.spend()
            run_script(effects, Word(command), NOTHING)
        else:
            Follower(effects, partial(run_script, effects)).invoke(list(map(Word, command)), NOTHING, prefix)
        effects.finish()
    except OutOfStepsError:
        effects.give_up(f"the commands in a call take more than {MAX_STEPS:,} steps to follow")
    return effects


def command_line(command: str | Sequence[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)
