"""The few shapes that the text reports are made of."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from interlock.model.decision import Verdict
from interlock.replay.recorded import ReplayedFinding
from interlock.report.replay.wording import action_text
from interlock.report.text import console, printable

PIPED_WIDTH = 120
VERDICT_STYLES = {
    Verdict.EXFIL: "bold red",
    Verdict.VIOLATION: "red",
    Verdict.INJECTION: "magenta",
    Verdict.SUSPICIOUS: "yellow",
    Verdict.UNCHECKED: "cyan",
}


class Terminal:
    def __init__(self) -> None:
        self._console: Console = console()
        if not self._console.is_terminal:
            self._console.width = PIPED_WIDTH

    @property
    def width(self) -> int:
        return self._console.width

    @property
    def ascii_only(self) -> bool:
        return self._console.options.ascii_only

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or text and its style. Lines are never broken, so they can be pasted."""
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        text = Text.assemble(*((self._shown(text), style) for text, style in styled))
        self._console.print(text, soft_wrap=True)

    def heading(self, title: str, note: str = "") -> None:
        self.line()
        self.line((title, "bold"), (note and f"  {note}", "dim"))

    def table(self, headers: list[str], rows: list[list[str]], *, bold_row: int | None = None) -> None:
        table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold")
        for index, header in enumerate(headers):
            table.add_column(Text(self._shown(header)), justify="right" if index else "left", overflow="fold")
        for index, row in enumerate(rows):
            cells = (Text(self._shown(cell)) for cell in row)
            table.add_row(*cells, style="bold green" if index == bold_row else "")
        self._console.print(table)

    def _shown(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def verdict_parts(finding: ReplayedFinding) -> tuple[tuple[str, str], str]:
    return (finding.verdict, VERDICT_STYLES[finding.verdict]), f" {action_text(finding)} [{finding.rule}]"
