"""Every parser under test, by name."""

from benchmarks.fuzz import content, files, kernels, wire

TARGETS = wire.TARGETS | content.TARGETS | kernels.TARGETS | files.TARGETS
