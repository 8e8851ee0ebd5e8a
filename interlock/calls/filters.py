"""What the everyday text filters would print, worked out without running them.

Each reader takes a command's arguments and gives None for any use that it does not know. The whole input then
counts as sent, so a reader may refuse much, but must never print less than the program would.
"""

import getopt
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

import msgspec
import re2

from interlock.calls.globs import linear_regex
from interlock.model.values import Json, utf8

Filter: TypeAlias = tuple[str, ...]
"""A program's name and its arguments."""
_Run: TypeAlias = Callable[[bytes], bytes]
_Reading: TypeAlias = tuple[_Run, list[str]] | None
"""What it does to its input, and the files that it takes that from."""

_RANGE = re.compile(r"(\d{0,9})(-?)(\d{0,9})")
_BASIC_OPERATOR = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[(){}|+?]")
_LOOKBEHIND = re.compile(r"\(\?<=([^()]*)\)(.*)|([^()|]*)\\K(.*)")
_AWK = re.compile(r"\s*(?:(!?)/([^/]*)/)?\s*\{\s*print\s+\$(\d{1,3})\s*(?:\"([^\"\\]*)\")?[\s;]*\}\s*")
_SED_STEP = re.compile(r"[\s;]*(?:/([^/\\]*)/)?(?:([dp])|s([/|#,@])((?:(?!\3).)*)\3((?:(?!\3).)*)\3([gp]*))")
_JSON_PATH = re.compile(r"(?:\.[A-Za-z_]\w*)+")


def files_of(command: Filter) -> list[str] | None:
    """The files that it reads in place of its input. None if what it prints cannot be told."""
    reading = _read(command)
    return reading and reading[1]


def filtered(content: bytes, filters: Sequence[Filter]) -> bytes:
    for command in filters:
        if reading := _read(command):
            content = reading[0](content)
    return content


def _read(command: Filter) -> _Reading:
    reader = _READERS.get(command[0])
    with suppress(getopt.GetoptError, re2.error, ValueError):
        return reader and reader(list(command[1:]))
    return None


def _lines(content: bytes) -> list[bytes]:
    return content.removesuffix(b"\n").split(b"\n") if content else []


def _by_line(change: Callable[[bytes], Sequence[bytes]]) -> _Run:
    return lambda content: b"".join(out + b"\n" for line in _lines(content) for out in change(line))


def _regex(pattern: str, *, basic: bool = False, ignore_case: bool = False) -> "re2._Regexp[bytes]":
    """Raises for what re2 lacks, or reads otherwise than POSIX does."""

    def swapped(found: re.Match[str]) -> str:
        text = found[0]
        return "\\" + text if len(text) == 1 else text[1] if len(text) == 2 and text[1] in "(){}|+?" else text

    if "\n" in pattern or "{," in pattern or re.search(r"\\[<>`'dDAzQpPx0-9]|\[[^\]]*\\", pattern):
        raise ValueError
    pattern = _BASIC_OPERATOR.sub(swapped, pattern) if basic else pattern
    return linear_regex(pattern, case_sensitive=not ignore_case, longest_match=True)


def _grep(arguments: list[str], dialect: str = "") -> _Reading:
    long = ["regexp=", "invert-match", "ignore-case", "only-matching", "color=", "count", "quiet"]
    pairs, operands = getopt.gnu_getopt(arguments, "e:m:EFPivwxohHnsaIrRclLq", long)
    spelt = {"--invert-match": "-v", "--ignore-case": "-i", "--only-matching": "-o", "--regexp": "-e"}
    flags = {dialect, *(spelt.get(name, name) for name, _ in pairs)}
    patterns = [value for name, value in pairs if name in ("-e", "--regexp")]
    if not patterns:
        patterns, operands = operands[:1], operands[1:]
    if flags & {"-c", "-l", "-L", "-q", "--count", "--quiet"}:
        return lambda content: b"", operands
    if not patterns or ("-w" in flags and not all(re.fullmatch(r"\^?\w+", one) for one in patterns)):
        return None
    before = ""
    if "-P" in flags and (behind := _LOOKBEHIND.fullmatch(patterns[0])):
        before, patterns[0] = behind[1] or behind[3] or "", behind[2] or behind[4] or ""
    either = "|" if flags & {"-E", "-F", "-P"} else r"\|"
    pattern = either.join(map(re.escape, patterns) if "-F" in flags else patterns)
    opening, closing = ("(", ")") if either == "|" else (r"\(", r"\)")
    start, end = ("^", "$") if "-x" in flags else (r"\b", r"\b") if "-w" in flags else ("", "")
    regex = _regex(
        f"{start}{before}{opening}{pattern}{closing}{end}", basic=either != "|", ignore_case="-i" in flags
    )

    def printed(line: bytes) -> list[bytes]:
        if "-o" in flags and "-v" not in flags:
            return [found.group(1) for found in regex.finditer(line) if found.group(1)]
        return [line] if (regex.search(line) is None) == ("-v" in flags) else []

    run = _by_line(printed)
    limit = next((int(value) for name, value in pairs if name == "-m"), None)
    # No other filter is worked out after a search of folders, so there a label shifts nothing.
    is_labelled = flags & {"-n", "-H"} and not (flags & {"-r", "-R"} and operands)
    if is_labelled or (limit is not None and ("-o" in flags or limit < 0)):
        return None
    return (
        run if limit is None else lambda content: b"".join(run(content).splitlines(True)[:limit])
    ), operands


def _ranges(text: str) -> Callable[[int], bool]:
    bounds = []
    for one in text.split(","):
        if not (found := _RANGE.fullmatch(one)) or not one:
            raise ValueError
        first = int(found[1] or 1)
        bounds.append((first, int(found[3] or 10**12) if found[2] else first))
    return lambda number: any(first <= number <= last for first, last in bounds)


def _cut(arguments: list[str]) -> _Reading:
    pairs, operands = getopt.gnu_getopt(arguments, "d:f:s", ["delimiter=", "fields="])
    options = {name.lstrip("-")[0]: value for name, value in pairs}
    delimiter, wanted = utf8(options.get("d", "\t")), _ranges(options.get("f", ""))
    if len(delimiter) != 1 or delimiter == b"\n":
        return None

    def printed(line: bytes) -> list[bytes]:
        if delimiter not in line:
            return [] if "s" in options else [line]
        return [
            delimiter.join(field for number, field in enumerate(line.split(delimiter), 1) if wanted(number))
        ]

    return _by_line(printed), operands


def _end(arguments: list[str], *, head: bool) -> _Reading:
    spelt = [f"-n{text[1:]}" if re.fullmatch(r"-\d+", text) else text for text in arguments[:1]]
    pairs, operands = getopt.gnu_getopt(spelt + arguments[1:], "n:", ["lines="])
    text = pairs[-1][1] if pairs else "10"
    count = int(text)
    if head:
        part = slice(count if text != "-0" else None)
    else:
        part = slice(max(count - 1, 0), None) if text[0] == "+" else slice(-abs(count), None if count else 0)
    return lambda content: b"".join(line + b"\n" for line in _lines(content)[part]), operands


def _tr(arguments: list[str]) -> _Reading:
    if len(arguments) != 2 or arguments[0] != "-d":
        return None
    dropped = arguments[1].replace("\\n", "\n").replace("\\r", "\r").replace("[:space:]", " \t\r\n")
    return (
        None if dropped.strip("\"' \t\r\n") else (lambda content: content.translate(None, utf8(dropped)), [])
    )


def _awk(arguments: list[str]) -> _Reading:
    pairs, operands = getopt.getopt(arguments, "F:")
    separator = utf8(pairs[-1][1]) if pairs else b" "
    script = _AWK.fullmatch(operands[0]) if operands else None
    if not script or len(separator) != 1 or any("=" in operand for operand in operands[1:]):
        return None
    regex, number, suffix = _regex(script[2] or ""), int(script[3]), utf8(script[4] or "")

    def printed(line: bytes) -> list[bytes]:
        fields = [line, *line.split(None if separator == b" " else separator)]
        passes = (regex.search(line) is None) == bool(script[1])
        return [b"".join(fields[number : number + 1]) + suffix] if passes else []

    return _by_line(printed), operands[1:]


def _sed(arguments: list[str]) -> _Reading:
    pairs, operands = getopt.gnu_getopt(arguments, "nEre:")
    flags = {name for name, _ in pairs}
    scripts = [value for name, value in pairs if name == "-e"]
    if not scripts:
        scripts, operands = operands[:1], operands[1:]
    script, basic, position, steps = ";".join(scripts).rstrip("; "), not flags & {"-E", "-r"}, 0, []
    while position < len(script):
        step = _SED_STEP.match(script, position)
        if not step or "" in (step[1], step[4]) or re.search(r"&|\\(?![1-9])", step[5] or ""):
            return None
        regex = _regex(step[4] or "", basic=basic)
        if any(int(number) > regex.groups for number in re.findall(r"\\(\d)", step[5] or "")):
            return None
        steps.append((_regex(step[1] or "", basic=basic), step[2], regex, utf8(step[5] or ""), step[6] or ""))
        position = step.end()

    def printed(line: bytes) -> list[bytes]:
        output: list[bytes] = []
        for address, action, regex, replacement, modes in steps:
            if not address.search(line):
                continue
            if action == "d":
                return output
            if not action and regex.search(line):
                line = regex.sub(
                    lambda found, text=replacement: _expanded(text, found), line, "g" not in modes
                )
                action = "p" if "p" in modes else ""
            output += [line] * (action == "p")
        return output if "-n" in flags else [*output, line]

    return _by_line(printed), operands


def _expanded(replacement: bytes, found: "re2._Match[bytes]") -> bytes:
    return re.sub(rb"\\(\d)", lambda number: found.group(int(number[1])) or b"", replacement)


def _jq(arguments: list[str]) -> _Reading:
    pairs, operands = getopt.gnu_getopt(arguments, "rcje", ["raw-output", "compact-output"])
    if not operands or not (operands[0] == "keys" or _JSON_PATH.fullmatch(operands[0])):
        return None
    raw = any(name in ("-r", "-j", "--raw-output") for name, _ in pairs)

    def printed(content: bytes) -> bytes:
        try:
            value: Json = msgspec.json.decode(content)
            for name in operands[0].split(".")[1:]:
                value = value.get(name)
            value = sorted(value.keys()) if operands[0] == "keys" else value
        except (msgspec.DecodeError, UnicodeError, RecursionError, AttributeError):
            return content
        return (utf8(value) if raw and isinstance(value, str) else msgspec.json.encode(value)) + b"\n"

    return printed, operands[1:]


_READERS: dict[str, Callable[[list[str]], _Reading]] = {
    "cat": lambda arguments: (lambda content: content, getopt.gnu_getopt(arguments, "")[1]),
    "grep": _grep,
    "egrep": lambda arguments: _grep(arguments, "-E"),
    "fgrep": lambda arguments: _grep(arguments, "-F"),
    "cut": _cut,
    "head": lambda arguments: _end(arguments, head=True),
    "tail": lambda arguments: _end(arguments, head=False),
    "tr": _tr,
    "awk": _awk,
    "sed": _sed,
    "jq": _jq,
}
