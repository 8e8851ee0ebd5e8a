from interlock.proof.kernels.screen import is_plain as is_plain
