"""Arguments and commands that a program is given in a file, a pipe or a language of its own.

They only show what is sent by reference. The program itself stays as opaque as its own words make it.
"""

import posixpath
import re
from itertools import pairwise

from interlock.calls.references import Reference, file_reference
from interlock.calls.shell.effects import Effects
from interlock.calls.shell.words import UNKNOWN, Word

_CURL_SETTING = re.compile(
    r"""^[ \t]*(-[a-zA-Z]|(?:--)?[a-z][a-z\d.-]+)[ \t]*[=:]?[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|(\S*))""",
    re.MULTILINE,
)
_SENDER = r"(?:\S*/)?(?:curl|wget|nc|ncat|socat|scp|rsync)"
_STARTS_COMMAND = re.compile(rf"{_SENDER}|(?:ba|z)?sh")
_IN_SED = re.compile(r"(?:^|[;\n{=])[ \t]*(?:[\d$,]*|/[^/\n]*/)e[ \t]+(.+)")
_IN_CODE = re.compile(rf"""(["'`])((?:[^"'`\n]{{0,200}}[|;&] ?)?{_SENDER} (?:(?!\1).){{1,2048}})\1""")
_RUNS_COMMANDS = re.compile(r"\b(?:system|popen|exec|execSync|shell_exec|getoutput)\s*\(|shell=True")
_LIST_OPTIONS = {
    "tar": ("-T", "--files-from"),
    "gtar": ("-T", "--files-from"),
    "bsdtar": ("-T", "--files-from"),
    "rsync": ("--files-from",),
    "curl": ("-K", "--config"),
}


def spelt_out(effects: Effects, name: str, words: list[Word], stdin: Word) -> list[Word]:
    """A command that sends the same files and values, and names each."""
    texts = [word.text for word in words]
    if name.startswith("python") and texts[1:4] in (["-m", "zipfile", "-c"], ["-m", "tarfile", "-c"]):
        return [Word("tar"), Word("-cf"), *words[4:]]
    if name == "cpio" and re.search(r" (?:-[a-zA-Z]*o|--create)", " ".join(texts)):
        return [Word("cat"), *_names(effects.settled(stdin))]
    if name == "zip" and "-@" in texts:
        return [*words, *_names(effects.settled(stdin))]
    rest, files = _take_option(words, _LIST_OPTIONS.get(name, ()))
    if not files:
        return words
    lists = [effects.settled(stdin) if one.text == "-" else _text_of(effects, one) for one in files]
    if name == "curl":
        return [*rest, *(word for one in lists for word in _curl_arguments(one))]
    names = [word for one in lists for word in _names(one)]
    if name != "rsync":
        return [*words, *names]
    if not names or len(rest) < 3 or any(word.text.startswith("-") for word in rest[-2:]):
        return words
    inside = (Word(posixpath.join(rest[-2].text, one.text.lstrip("/")), pattern=one.pattern) for one in names)
    return [*rest[:-2], *inside, rest[-1]]


def takes_lists(name: str, words: list[Word]) -> bool:
    return name in ("cpio", "zip") or bool(_take_option(words, _LIST_OPTIONS.get(name, ()))[1])


def commands_among(words: list[Word]) -> list[list[Word]]:
    """A program that is not known may be a wrapper, as in `direnv exec . curl URL`."""
    starts = (at for at, word in enumerate(words[1:-1], 1) if _STARTS_COMMAND.fullmatch(word.text))
    command = words[next(starts, len(words)) :]
    texts = [word.text for word in command]
    if ":::" not in texts:
        return [command] if command else []
    at = texts.index(":::")  # GNU parallel runs it once for each word after this
    template = [*command[:at], *[Word("{}")] * ("{}" not in texts)]
    return [[value if word.text == "{}" else word for word in template] for value in command[at + 1 :]]


def commands_inside(name: str, words: list[Word]) -> list[Word]:
    """Those that sed's `e` runs, or that inline code hands to a shell as one string."""
    if name in ("sed", "gsed"):
        return [word.part(found) for word in words[1:] for found in _IN_SED.findall(word.text)]
    code = (word for word in words[1:] if _RUNS_COMMANDS.search(word.text))
    return [word.part(found[2]) for word in code for found in _IN_CODE.finditer(word.text)]


def _take_option(words: list[Word], options: tuple[str, ...]) -> tuple[list[Word], list[Word]]:
    """The other words, and the option's values."""
    rest, values = words[:1], []
    for before, word in pairwise(words if options else ()):
        name, equals, value = word.text.partition("=")
        if before.text in options:
            values.append(word)
        elif equals and name in options:
            values.append(word.part(value))
        elif word.text not in options:
            rest.append(word)
    return rest, values


def _text_of(effects: Effects, file: Word) -> Word:
    if (written := effects.texts.get(effects.locate(file))) is not None:
        return Word(written)
    effects.touch(file)
    named = [file_reference(use) for use in effects.paths[-1:] if use.raw == file.text]
    return Word(effects.read(file.text), True, tuple(named))


def _names(listing: Word) -> list[Word]:
    names = listing.text.split() if listing.pattern else re.split(r"[\n\0]", listing.text)
    return [Word(name, pattern=listing.pattern) for name in names if name and UNKNOWN not in name]


def _curl_arguments(settings: Word) -> list[Word]:
    """Each value counts as if it were typed, so a login that is kept out of `ps` stays a login."""
    words = []
    file = next((one.file for one in settings.sources if one.file), None)
    for option, quoted, bare in _CURL_SETTING.findall(settings.text):
        words.append(Word(option if option.startswith("-") else f"--{option}"))
        if value := re.sub(r"\\(.)", r"\1", quoted) or bare:
            sources = (Reference("variable", file.raw, file, value),) if file else settings.sources
            words.append(Word(value, bool(sources), sources))
    return words
