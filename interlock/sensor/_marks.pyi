from interlock.sensor.marks import marks_of as marks_of
from interlock.sensor.marks import put as put
