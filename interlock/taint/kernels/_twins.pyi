from interlock.taint.kernels.letters import filler as filler
from interlock.taint.kernels.letters import noise as noise
from interlock.taint.kernels.letters import words as words
from interlock.taint.kernels.sieve import Sieve as Sieve
from interlock.taint.kernels.wrapped import base64_starts as base64_starts
from interlock.taint.kernels.wrapped import escaped_lines as escaped_lines
from interlock.taint.kernels.wrapped import unescape as unescape
