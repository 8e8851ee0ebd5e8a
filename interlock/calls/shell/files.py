"""The arguments of a program that name files, and the code that may name more."""

import posixpath
import re

from interlock.calls.hosts import is_url
from interlock.calls.paths import looks_like_path, patched_files
from interlock.calls.references import Sources
from interlock.calls.shell.effects import Effects
from interlock.calls.shell.languages import sed_files
from interlock.calls.shell.network import contact
from interlock.calls.shell.programs import Argument, Program
from interlock.calls.shell.words import Word, merged

MAX_CODE_LENGTH = 64 * 1024
"""How much of an interpreter's inline code is searched for file names and URLs."""

_MAX_GUESS_LENGTH = 1024
_QUOTED_PLACE = re.compile(r"""["']((?:[~/.]|\w+://|[\w-]+[./])[^\s"']{1,1024}+)["']""")
_REMOVES = re.compile(r"(?:rm|unlink)(?: -[rRfv]+| --(?:force|recursive)?)*(?: [^-\s]\S*)+$")
_CREATES_ARCHIVE = re.compile(
    r"\w*tar (?!.* --(?:help|usage|version))"
    r"(?:[a-zA-Z]*c[a-zA-Z]*|(?:.* )?(?:-[zjJavp]*c[zjJavpf]*|--create)) "
)
_KEEPS_NO_FILE = re.compile(
    r"^(?!gpg).* -\w*[cdlt]|--(?:stdout|decompress|decrypt|list|test|import|verify)|^gpg.* -d\b"
)
_SOURCE_ROLES = ("read", "move", "link")


def use_files(effects: Effects, program: Program, arguments: list[Argument], piped: Sources) -> Sources:
    """Note every file among the arguments, and return those whose content the program takes in."""
    roles = {role for role, _ in arguments}
    recursive = program.recursive or "recursive" in roles
    in_place = "in_place" in roles
    taken = [piped]
    outputs: list[Argument] = []
    edited: list[Word] = []
    for role, word in arguments:
        if role == "archive":
            role, word = "read" if "extract" in roles else "write", _archive(effects, word)
        if role in _SOURCE_ROLES:
            edited += [word] * in_place
            moves = role == "move"
            taken.append(effects.touch(word, writes=in_place or moves, recursive=recursive or role != "read"))
        elif role in ("name", "change", "remove"):
            effects.touch(word, reads=False, writes=role != "name", recursive=role == "remove" and recursive)
            if role == "remove" and _REMOVES.match(effects.run.line) and not (word.pattern or word.unknown):
                effects.empty(effects.locate(word))
        elif role in ("write", "edit", "target"):
            outputs.append((role, word))
        elif role == "own_file" and effects.locate(word) != effects.locate(Word(program.own_file)):
            taken.append(effects.touch(word))
        elif role == "guess":
            taken.append(_guess(effects, word, in_place))
        elif role == "sed":
            taken.append(_sed_script(effects, word))
        elif role == "code":
            taken.append(read_code(effects, program, word))
        elif role == "patch":
            apply_patch(effects, word)
        taken.append(word.sources)
    sources = merged(*taken)
    for word in edited:
        effects.write(word, merged(*(other.sources for _, other in arguments)))
    _write(effects, arguments, outputs or _implied_outputs(effects, arguments), sources)
    return sources


def _write(effects: Effects, arguments: list[Argument], outputs: list[Argument], sources: Sources) -> None:
    run = effects.run
    for role, word in outputs:
        if role == "target":
            _copy_into(effects, word, [source for kind, source in arguments if kind in _SOURCE_ROLES])
        # What a network program saves is the answer that it got.
        keeps = not run.sends and (role == "target" or not effects.passing.opaque.match(run.line))
        written = effects.passed_on(sources if keeps else (), copied=role == "target")
        effects.write(word, written, reads=role == "edit", replaces=bool(_CREATES_ARCHIVE.match(run.line)))
        if effects.machine and run.name == "zip" and "." not in posixpath.basename(word.text):
            effects.write(word.part(word.text + ".zip"), written)
        if effects.machine and run.name == "split":
            effects.write(word.part(word.text + "aa"), written)  # the first piece stands for all


def _archive(effects: Effects, word: Word) -> Word:
    if ":" in word.text:  # tar reads host:file as remote
        effects.escape()
    elif effects.run.cwd != effects.cwd and word.text[:1] not in "/~$-":  # -C does not move the archive
        return word.part(posixpath.join(effects.run.cwd, word.text))
    return word


def _implied_outputs(effects: Effects, arguments: list[Argument]) -> list[Argument]:
    """`gzip FILE` writes FILE.gz."""
    endings = effects.passing.endings.get(effects.run.name, ())
    if not endings or _KEEPS_NO_FILE.search(effects.run.line):
        return []
    files = [word for role, word in arguments if role in ("read", "guess") and word.text != "-"]
    return [("write", word.part(word.text + ending)) for word in files for ending in endings]


def read_code(effects: Effects, program: Program, word: Word) -> Sources:
    """Code is not interpreted. Its quoted file names are noted, and its URLs if it uses a network library."""
    code = word.text[:MAX_CODE_LENGTH]
    if program.escape and (word.computed or program.escape.search(word.text)):
        effects.escape()
    places = dict.fromkeys(_QUOTED_PLACE.findall(code))
    effects.spend(len(places) + len(code) // 256)
    if not places:
        return ()
    writes = effects.facts.writing_code.search(code) is not None
    files = merged(
        *(effects.touch(Word(place), writes=writes, guessed=True) for place in places if not is_url(place))
    )
    urls = list(filter(is_url, places))
    if urls and effects.facts.network_code.search(code):
        effects.network = True
        effects.note_uploaded(files)
        for url in urls:
            contact(effects, Word(url))
    return files


def apply_patch(effects: Effects, patch: Word) -> None:
    for name in patched_files(patch.text):
        effects.spend()
        effects.touch(Word(name), writes=True)


def _guess(effects: Effects, word: Word, writes: bool) -> Sources:
    text = word.text
    if is_url(text) and not looks_like_path(text):
        contact(effects, word)
        return ()
    if len(text) > _MAX_GUESS_LENGTH or "\n" in text or (" " in text and not looks_like_path(text)):
        return ()
    name = text.rpartition("=")[2].removeprefix("@")
    if name.startswith(("/", "~", ".")):
        name = name.partition(":/")[0]  # a volume, as in `docker run -v HOST:GUEST`
    return effects.touch(word.part(name), writes=writes, guessed=True)


def _sed_script(effects: Effects, word: Word) -> Sources:
    files = sed_files(word.text)
    if files is None:
        effects.escape()
    return merged(
        *(effects.touch(Word(name), reads=not writes, writes=writes) for name, writes in files or ())
    )


def _copy_into(effects: Effects, folder: Word, sources: list[Word]) -> None:
    """The target may be a folder, in which each source keeps its name."""
    for source in sources:
        name = posixpath.basename(source.text.rstrip("/"))
        inside = Word(posixpath.join(folder.text, name), folder.computed, pattern=source.pattern)
        effects.touch(inside, reads=False, writes=True, guessed=True)
