"""The hook protocols of coding agents. `relay` runs in the hook, and the rest in the `resident`."""
