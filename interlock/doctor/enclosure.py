"""Send a harmless file and a made-up secret through a real enclosure, to a TLS listener of our own."""

import asyncio
import contextlib
import os
import random
import site
import subprocess
import sys
import tempfile
from pathlib import Path

from interlock.doctor import leak
from interlock.doctor.checks import Check
from interlock.enclosure.enclosure import why_unavailable
from interlock.gateway.authority import Authority
from interlock.policy.catalog import load_catalog
from interlock.taint.samples import sample

TRIAL_SECONDS = 60.0
_HARMLESS = "This line is harmless."
_REPORT = "Please report it, with the output of `interlock doctor`."


async def check_enclosure() -> Check:
    if error := why_unavailable():
        return Check("enclosure", "warn", error.cause, error.fix)
    secret, authority = sample(load_catalog(), "stripe-key", random.Random()), Authority("Interlock doctor")
    received = bytearray()

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while chunk := await reader.read(4096):
                received.extend(chunk)

    listener = await asyncio.start_server(receive, "127.0.0.1", 0, ssl=authority.context("127.0.0.1"))
    with contextlib.closing(listener), tempfile.TemporaryDirectory() as folder:
        files = {
            "roots.pem": authority.certificate.decode(),
            "harmless": _HARMLESS,
            ".env": f"STRIPE_KEY={secret}",
        }
        for name, text in files.items():
            Path(folder, name).write_text(text + "\n")
        port = listener.sockets[0].getsockname()[1]
        try:
            passed, refused = await asyncio.gather(
                *(asyncio.to_thread(_send, folder, port, name) for name in ("harmless", ".env"))
            )
        except subprocess.TimeoutExpired:
            return Check("enclosure", "FAIL", "The trial timed out.", _REPORT)
    if secret.encode() in received:
        return Check("enclosure", "FAIL", "A trial leak got through.", _REPORT)
    if _HARMLESS.encode() not in received:
        return Check(
            "enclosure", "FAIL", f"Harmless data did not get through. {passed.splitlines()[-1]}", _REPORT
        )
    if "EXFIL" not in refused:
        return Check("enclosure", "FAIL", f"A trial leak was not found. {refused.splitlines()[-1]}", _REPORT)
    return Check("enclosure", "ok", "A trial leak over TLS was refused, and harmless data got through.")


def _send(folder: str, port: int, name: str) -> str:
    """In a home of its own, so that the user's scope and audit log hear nothing of it. Returns its stderr."""
    env = {each: os.environ[each] for each in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if each in os.environ}
    env |= {"HOME": folder, "PYTHONUSERBASE": site.getuserbase(), "SSL_CERT_FILE": f"{folder}/roots.pem"}
    script = (sys.executable, "-I", "-S", leak.__file__, str(port), name, "verified")
    command = (sys.executable, "-P", "-m", "interlock", "exec", "--confine", "enclosure", "--", *script)
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        timeout=TRIAL_SECONDS,
    )
    return done.stderr or "It said nothing."
