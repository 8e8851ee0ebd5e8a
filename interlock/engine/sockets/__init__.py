"""Judge what processes do on their own: sockets and opened files, live or from a capture."""

from interlock.engine.sockets.judge import SocketJudge

__all__ = ["SocketJudge"]
