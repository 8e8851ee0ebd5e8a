"""The viewer's page, live or as one file."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path

from interlock.audit.log import all_files
from interlock.model.errors import InterlockError
from interlock.report.page import Page, joined_modules, styles
from interlock.system.home import write_private
from interlock.viewer.reader import LogReader
from interlock.viewer.server import PageFeed, serve

ASSETS = Path(__file__).with_name("assets")
SHARED_STYLES = (ASSETS / "frame.css", ASSETS / "evidence.css")


def _document(*, live: bool) -> tuple[Page, str]:
    style, script = styles(*SHARED_STYLES, ASSETS / "viewer.css"), joined_modules(ASSETS / "viewer.js")
    return Page("Interlock audit log", style, script, live), (ASSETS / "viewer.html").read_text("ascii")


def serve_log(path: Path, *, port: int, announce: Callable[[str], None]) -> None:
    feed = PageFeed()
    serve(*_document(live=True), feed, LogReader(path, feed).run, port=port, announce=announce)


def write_page(path: Path, output: Path) -> str:
    """Returns what is wrong with the chain, if anything."""
    if output.exists() and (not output.is_file() or any(map(output.samefile, all_files(path)))):
        what = "is part of the log" if output.is_file() else "is not a regular file"
        raise InterlockError(f"{output} {what}.", "Give --output another name, such as page.html.")
    feed = PageFeed()
    reader = LogReader(path, feed)
    reader.chain.check()
    reader.catch_up()
    write_private(output.resolve(), b"".join(_snapshot(feed)))
    integrity = reader.chain.integrity
    verdicts = {"broken": "The chain does not verify.", "unchecked": "The chain was not checked."}
    return f"{verdicts[integrity.status]} {integrity.detail}" if integrity.status in verdicts else ""


def _snapshot(feed: PageFeed) -> Iterator[bytes]:
    document, body = _document(live=False)
    yield (document.opening + body).encode()
    for message in filter(None, takewhile(bool, feed.read())):
        # Only "<" can end a script element, and in JSON it occurs only inside strings.
        data = message.data.replace(b"<", rb"\u003c")
        yield b'<script type="application/json" data-event="%b">%b</script>\n' % (
            message.event.encode(),
            data,
        )
    yield document.closing.encode()
