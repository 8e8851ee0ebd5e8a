from interlock.matching.kernels.headless import headless_formats as headless_formats
from interlock.matching.kernels.radix import RadixDecoder as RadixDecoder
