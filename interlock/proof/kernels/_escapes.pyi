from interlock.proof.kernels.escapes import escaped_stretches as escaped_stretches
from interlock.proof.kernels.escapes import undo_backslashes as undo_backslashes
