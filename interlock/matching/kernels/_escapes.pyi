from interlock.matching.kernels.escapes import escaped_stretches as escaped_stretches
from interlock.matching.kernels.escapes import undo_backslashes as undo_backslashes
