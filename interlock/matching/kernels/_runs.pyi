from interlock.matching.kernels.runs import shared_runs as shared_runs
from interlock.matching.kernels.runs import squeeze as squeeze
