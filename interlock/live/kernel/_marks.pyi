from interlock.live.kernel.marks import marks_of as marks_of
from interlock.live.kernel.marks import put as put
