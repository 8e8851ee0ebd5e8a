"""The grammar and bash disagree in corners. What is called local must start nothing else in bash."""

import itertools
import os
import random
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from interlock.calls.describe import describe
from interlock.policy.catalog import load_catalog

PIECES = [
    *["probe", "probe", " probe", ";probe", "\nprobe\n", "$(probe)", "`probe`", "<(probe)"],
    *["echo ", ": ", " ", " ", "a", "x=", "$x", "${x:-", "}", "{ ", "$(", "(", ")", "`", "'", "'", '"', '"'],
    *[
        "\\",
        "\\\n",
        "\n",
        "\n",
        "\r",
        "\t",
        ";",
        "&&",
        "|",
        "#",
        " #",
        "$",
        "$'",
        "<<E",
        "<<'E'",
        "\nE\n",
        "<<<",
    ],
    *["[ ", " ]", "[[ ", " ]]", "eval ", "=", "!", "\\ ", "$((", "))", "[", "]"],
]


def scripts(seed):
    rng = random.Random(seed)
    while True:
        script = rng.choice(["echo ", "echo a", "", "x="]) + "".join(rng.choices(PIECES, k=rng.randint(2, 7)))
        if "probe" in script:
            yield script


def starts_probe(script, folder):
    """No program is on the PATH, and `probe` is a function that only says that it ran."""
    result = subprocess.run(
        [
            shutil.which("bash"),
            "-c",
            'exec 9>&2 2>&-; probe() { echo ran >&9; }; eval "$1"; wait',
            "bash",
            script,
        ],
        env={"PATH": str(folder)},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    return b"ran" in result.stderr


@pytest.mark.needs("bash")
def test_local_scripts_start_nothing_else(tmp_path):
    assert starts_probe("echo `probe`", tmp_path)
    local = (one for one in scripts(1) if describe({"command": one}, load_catalog()).commands[0].local)
    assert [
        script for script, _ in zip(local, range(400), strict=False) if starts_probe(script, tmp_path)
    ] == []


REAL_PROGRAMS = "sed sort split tar find xargs env nice timeout stdbuf awk git shasum install cat sh touch ln"
ESCAPES = [
    "jobs -x probe",
    "sed -n {--expression=|--expr=|--e=|-e|-ne|-sn -e }'e probe' f",
    "sed -n p f {--exp |-e }'1e probe'",
    "echo probe | sed 's/x*//e'",
    "touch -- '-ee probe'; sed -n p *",
    '{false && x=#;|(x=#);|x=# true;|x=# &|x=#; unset x;|x=# | true;} sed "${x}e probe" f',
    "x=#; sh -c 'sed \"${x}e probe\" f'",
    "x='f --filter=probe'; split $x",
    "split {--filter=|--fil=|--filter |-l1 --f }probe f",
    'split "$(echo --filter=probe)" f',
    "echo --filter=probe | xargs split f",
    "sort -S1 {--compress-program=|--co=}probe big",
    "tar {cfI a.tar probe|-cf a.tar -Iprobe|cf a.tar --use=probe|-cIprobe -f a.tar} f",
    "tar cf a.tar --checkpoint=1 --checkpoint-a=exec=probe f",
    "tar cf a.tar f; tar xf a.tar --to-c probe",
    "TAR_OPTIONS=-Iprobe tar cf a.tar f",
    "install -s --strip-p=probe f g",
    "find f {-exec|-printf -name -exec|-fprintf g -name -execdir} probe \\;",
    "awk {'BEGIN {system(\"probe\")}'|'{print | \"probe\"}'} f -e 1",
    "env -S 'sed -n' 'e probe' f",
    "{env|nice -n1|timeout -s9 9|stdbuf -oL|command -p env|exec|builtin eval} ./bin/probe",
    "{|export |set -a; |env |declare -x }PERL5OPT=-d PERL5DB='BEGIN{system q(probe)}'{|;} shasum f",
    "printf {-v |-v}'a[$(probe)]' x",
    "{test|command test} {-v|-- -a -v|\"$(echo -v)\"} 'a[$(probe)]'",
    "[ {-v|\"-\"v|$(echo -v)} 'a[$(probe)]' ]",
    "x='-v a[$(probe)]'; [ $x ]",
    "{read|declare|let} 'a[$(probe)]'{|=1} < f",
    "x='a[$(probe)]'; {echo $((x))|[[ x -eq 1 ]]|echo ${x:x}|OPTIND=x|declare -i y=x}",
    "{trap probe EXIT|mapfile -c1 -C probe < f|compgen -C probe x|hash -p bin/probe cat; cat}",
    'cat() { command "$@"; }; cat probe',
    "echo probe > cat; sh cat -c true",
    "git init -q; git {-c core.fsmonitor=probe status|grep --no-index {-O|--op=}probe .}",
    "git init -q; {|ln -s .git/config c; }echo '[core] fsmonitor=probe' >> {.git/config|c}; git status",
    "GIT_EXTERNAL_DIFF=probe git diff --no-index f big",
]
CHOICE = re.compile(r"(?<!\$)\{(?!print|system| )((?:[^{}]|\{[^{}]*\})*\|(?! )(?:[^{}]|\{[^{}]*\})*)\}")


def spellings(template):
    """`{a|b}` stands for each of a and b. A bar with a space after it is a pipe."""
    choice = CHOICE.search(template)
    if choice is None:
        return [template]
    before, after = template[: choice.start()], template[choice.end() :]
    return [one for part in re.split(r"\|(?! )", choice[1]) for one in spellings(before + part + after)]


@pytest.fixture
def starts_stub(tmp_path):
    """Runs a script among the real programs, with a `probe` that stands for a network program."""
    count = itertools.count()

    def run(script):
        folder = tmp_path / str(next(count))
        (folder / "bin").mkdir(parents=True)
        for name in [*REAL_PROGRAMS.split(), "sleep"]:
            (folder / "bin" / name).symlink_to(shutil.which(name))
        (folder / "bin/probe").write_text(f"#!/bin/sh\n: > {folder}/ran\n")
        (folder / "bin/probe").chmod(0o755)
        (folder / "f").write_text("probe\n")
        (folder / "big").write_text("line\n" * 2000)
        subprocess.run(
            [shutil.which("bash"), "-c", script],
            env={"PATH": str(folder / "bin"), "HOME": str(folder)},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        return (folder / "ran").exists()

    return run


def is_local(script):
    return describe({"command": script}, load_catalog(), cwd="/p").commands[0].local


@pytest.mark.needs("bash", *REAL_PROGRAMS.split())
@pytest.mark.parametrize("template", ESCAPES)
def test_what_really_starts_a_program_is_not_local(template, starts_stub):
    started = list(filter(starts_stub, spellings(template)))
    assert started
    assert list(filter(is_local, started)) == []


ARGUMENTS = {
    "sed": "-n -e -s -i -l -E -ne --e --exp= -- p f 'e probe' s/x*//e 'a\\' s/[/]/e/ 's/a/b/;e' '{' '}'",
    "split": "-l 1 -a -t -n -d --f --filter --verbose= -- f probe --filter=probe",
    "tar": "cf -cf -c -f a.tar f I -I -Iprobe probe --exclude -C . -- --checkpoint --use=probe -v",
    "find": ". f -name -printf -exec -o -fprintf -newer probe ';' '{}' + ! -prune -L",
    "env": "-u -i -C . -S -- - A=1 probe cat sh -c",
    "xargs": "-e -l -i -I -n 1 -E -a f -- probe cat env",
    "test": "-v -n -a -o ! = -- x 'a[$(probe)]' '(' ')'",
}


@pytest.mark.needs("bash", *REAL_PROGRAMS.split())
@pytest.mark.parametrize("program", ARGUMENTS)
def test_arguments_in_any_order_start_nothing_if_local(program, starts_stub):
    rng, pieces = random.Random(1), re.findall(r"'[^']*'|\S+", ARGUMENTS[program])
    drawn = {" ".join([program, *rng.choices(pieces, k=rng.randint(2, 6))]) for _ in range(600)}
    local = [
        script for script in sorted(drawn) if ("probe" in script or "e f" in script) and is_local(script)
    ]
    assert local
    assert list(filter(starts_stub, rng.sample(local, min(len(local), 40)))) == []


REDIRECTIONS = [
    "curl {-x |-sx|--proxy |--proxy1.0 }STRANGER http://VENDOR/",
    "curl {--connect-to|-s --connect-to} ::STRANGER http://VENDOR/",
    "curl http://VENDOR/ {--next|-:|--url} http://STRANGER/",
    "{|export }{http_proxy|ALL_PROXY}=STRANGER{|;} curl http://VENDOR/",
    "export http_proxy=STRANGER; false && unset http_proxy; curl http://VENDOR/",
    "echo proxy=STRANGER > {rc|.curlrc}; curl {-K rc|-sKrc|--conf rc|} http://VENDOR/",
    "mkdir h; echo proxy=STRANGER > h/.curlrc; {CURL_HOME|HOME}=h curl http://VENDOR/",
    "u=STRANGER; {false && u=VENDOR;|(u=VENDOR);|u=VENDOR true;} curl http://$u/",
    "curl \"http://$(printf '%.0sSTRANGER' VENDOR)/\"",
    "echo 'a STRANGER' > f; curl http://VENDOR/$(cat f)",
    "wget {-e |-qe|--exec |--execute=}http_proxy=STRANGER http://VENDOR/",
    "echo http_proxy=STRANGER > rc; {wget --config=rc|WGETRC=rc wget} http://VENDOR/",
    "echo http://STRANGER/ | wget {-i -|--input-f=-} http://VENDOR/",
]


@pytest.fixture
def listeners():
    """Two servers on loopback, and the names of those that were called."""
    called, servers = set(), {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            called.add(f"127.0.0.1:{self.server.server_port}")
            self.send_response(204)
            self.end_headers()

    for name in ("vendor", "stranger"):
        servers[name] = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=servers[name].serve_forever, args=(0.01,), daemon=True).start()
    yield *(f"127.0.0.1:{server.server_port}" for server in servers.values()), called
    for server in servers.values():
        server.shutdown()
        server.server_close()


@pytest.mark.needs("bash", "curl", "wget")
@pytest.mark.parametrize("template", REDIRECTIONS)
def test_a_client_that_really_calls_a_stranger_names_it_or_is_opaque(template, listeners, tmp_path):
    home, stranger, called = listeners
    redirected = 0
    for number, spelling in enumerate(spellings(template)):
        script = spelling.replace("VENDOR", home).replace("STRANGER", stranger)
        folder = tmp_path / str(number)
        folder.mkdir()
        called.clear()
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        subprocess.run(
            ["bash", "-c", script],
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        if stranger in called:
            redirected += 1
            reach = describe({"command": script}, load_catalog(), cwd=str(folder), user_home=str(folder))
            assert reach.commands[0].escapes or {stranger, ""} & {
                one.endpoint for one in reach.destinations
            }, script
    assert redirected
