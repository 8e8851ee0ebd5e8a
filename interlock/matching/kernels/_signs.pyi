from interlock.matching.kernels.signs import SignFinder as SignFinder
