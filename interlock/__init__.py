"""Interlock: a runtime firewall for AI agents."""

__version__ = "0.1.0"
__all__ = ["Blocked", "Guard"]

# A hook imports this package on every tool call, so it loads nothing, not even `typing`, until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from interlock.guard.tools import Blocked, Guard
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'interlock' has no attribute {name!r}")
        from interlock.guard import tools

        return getattr(tools, name)
