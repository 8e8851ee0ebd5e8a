from interlock.proof.kernels.grams import GramIndex as GramIndex
