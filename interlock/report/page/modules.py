"""Join JavaScript modules into one script, because a page opened from a file cannot import any.

The modules keep to two forms: `import { a, b } from "./file.js";` and `export` before a declaration.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)


def joined_modules(entry: Path) -> str:
    names: dict[Path, str] = {}
    parts = ['"use strict";']

    def include(file: Path) -> str:
        file = file.resolve()
        if file not in names:
            source = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include(file.parent / found[2])};",
                file.read_text("ascii"),
            )
            exported = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            names[file] = f"module{len(names)}"
            parts.append(
                f"// {file.name}\nconst {names[file]} = (() => {{\n{body}return {{ {exported} }};\n}})();"
            )
        return names[file]

    include(entry)
    return "\n".join(parts)
