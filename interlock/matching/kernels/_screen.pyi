from interlock.matching.kernels.screen import is_plain as is_plain
