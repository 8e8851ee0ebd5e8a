"""Every parser under test, by name."""

from benchmarks.fuzz import content, files, gateway, native, wire

TARGETS = wire.TARGETS | content.TARGETS | native.TARGETS | files.TARGETS | gateway.TARGETS
