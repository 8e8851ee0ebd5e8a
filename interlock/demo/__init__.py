"""Attacks played through real server processes, first unguarded and then guarded.

`play` runs an `attack` in a temporary folder, and `terminal` and `web` tell what happened. Its traffic
stays on loopback, and the user's own policy and keys are not touched.
"""
