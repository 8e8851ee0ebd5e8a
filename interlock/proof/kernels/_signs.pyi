from interlock.proof.kernels.signs import SignFinder as SignFinder
