from interlock.proof.kernels.fields import digits_in as digits_in
from interlock.proof.kernels.fields import flatten as flatten
