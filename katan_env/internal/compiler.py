"""The compiler, with its intrinsics and bitboards."""

from ..engine.bits import Bitboard, bit, has, pop
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import Operand, Word, bit_count, clear, machine_code, overwrite, zeros
