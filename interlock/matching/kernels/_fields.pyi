from interlock.matching.kernels.fields import digits_in as digits_in
from interlock.matching.kernels.fields import flatten as flatten
