from interlock.proof.kernels.headless import headless_formats as headless_formats
from interlock.proof.kernels.radix import RadixDecoder as RadixDecoder
