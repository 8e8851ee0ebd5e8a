"""Attacks played through real server processes, first unguarded and then guarded."""
