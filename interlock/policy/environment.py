"""`${NAME}` in a policy's values, filled in only at the moment of use."""

import re
from collections.abc import Mapping

from interlock.model.errors import InterlockError

VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<default>[^{}]*))?\}")


def expand(text: str, environ: Mapping[str, str]) -> str:
    """Fill in `${NAME}` and `${NAME:-default}` as a shell would. `$${` stands for a literal `${`."""

    def value(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if name is None:
            return "${"
        if default is not None:
            return environ.get(name) or default
        if name not in environ:
            raise InterlockError(
                f"The policy uses ${{{name}}}, and that environment variable is not set.",
                f"Set it, or give a default: ${{{name}:-VALUE}}.",
            )
        return environ[name]

    return VARIABLE.sub(value, text)
