from interlock.proof.kernels.runs import shared_runs as shared_runs
from interlock.proof.kernels.runs import squeeze as squeeze
