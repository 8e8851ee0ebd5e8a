"""`interlock explain`."""

from typing import Annotated

import typer


def explain(
    rule: Annotated[
        str | None, typer.Argument(metavar="[RULE]", help="A rule's name, from lint or from a finding.")
    ] = None,
) -> None:
    """Explain a rule with examples, or list the rules."""
    from interlock.lint.registry import explanation_of
    from interlock.report.diagnostics.rules import describe_rule, list_rules

    print(list_rules() if rule is None else describe_rule(explanation_of(rule)))


def register(app: typer.Typer) -> None:
    app.command()(explain)
