"""Every parser under test, by name."""

from benchmarks.fuzz import content, files, wire

TARGETS = wire.TARGETS | content.TARGETS | files.TARGETS
