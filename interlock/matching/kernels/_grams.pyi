from interlock.matching.kernels.grams import GramIndex as GramIndex
