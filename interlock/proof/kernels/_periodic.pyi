from interlock.proof.kernels.periodic import without_separators as without_separators
