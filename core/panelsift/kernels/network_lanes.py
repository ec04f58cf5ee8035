"""Arithmetic on whole vector registers, for use inside a numba intrinsic.

numba's loop vectoriser cannot be told to keep a block of sums in registers, as the network needs. The objects here
stand for registers and memory while a kernel compiles: using one emits an LLVM instruction, and a Python loop unrolls.
LLVM lowers the same instructions to AVX-512, AVX2, SSE or NEON.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target


def register_file(triple: str, features: str) -> tuple[int, int]:
    """How many float32 lanes a vector register has, and how many such registers there are."""
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return 16, 32
    if "+avx" in enabled:
        return 8, 16
    return 4, 16 if triple.startswith("x86") else 32


_triple, _, _features = cpu_target.target_context.codegen().magic_tuple()
LANES, REGISTERS = register_file(_triple, _features)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
# numba adds its fast-math flags to an instruction that has none, and they would let LLVM reorder the arithmetic.
AS_WRITTEN = ("nsz",)


@dataclass(frozen=True)
class Vector:
    """One float32 in each lane."""

    builder: Any
    value: Any

    def constant(self, number: float) -> "Vector":
        return Vector(self.builder, ir.Constant(FLOATS, float(number)))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._binary(self.builder.fadd, other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._binary(self.builder.fsub, other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._binary(self.builder.fmul, other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._binary(self.builder.fdiv, other)

    def plus_product(self, first: "Vector", second: "Vector | float") -> "Vector":
        return self._call("fmuladd", first.value, self._operand(second), self.value)

    def sqrt(self) -> "Vector":
        return self._call("sqrt", self.value)

    def at_least(self, bound: "Vector | float") -> "Vector":
        return self._call("maxnum", self.value, self._operand(bound))

    def at_most(self, bound: float) -> "Vector":
        return self._call("minnum", self.value, self._operand(bound))

    def where_positive(self, gate: "Vector") -> "Vector":
        """This value in the lanes where `gate` is above zero, and zero in the others."""
        # A float has the sign of its bits, and integer comparisons leave the multipliers free.
        zero = ir.Constant(INTEGERS, 0)
        is_open = self.builder.icmp_signed(">", gate._bits(), zero)
        return self._from_bits(self.builder.select(is_open, self._bits(), zero))

    def rectified(self) -> "Vector":
        return self.where_positive(self)

    def logistic_base_two(self) -> "Vector":
        """1 / (1 + 2 ** -x), to within 2e-6."""
        exponent = self.at_least(-30).at_most(30)
        rounder = 1.5 * 2**23  # adding it leaves the nearest integer in the lowest bits
        whole = exponent + rounder
        part = exponent - (whole - rounder)
        # Pade: 2 ** part = (even + part) / (even - part), so one division serves the power and the logistic.
        even = self.constant(2 / math.log(2)).plus_product(part * part, math.log(2) / 6)
        scale = self.builder.shl(whole._bits(), ir.Constant(INTEGERS, 23))
        odds = self._from_bits(self.builder.add((even + part)._bits(), scale))
        return odds / (odds + (even - part))

    def _operand(self, other: "Vector | float") -> Any:
        return (other if isinstance(other, Vector) else self.constant(other)).value

    def _binary(self, instruction: Any, other: "Vector | float") -> "Vector":
        return Vector(self.builder, instruction(self.value, self._operand(other), flags=AS_WRITTEN))

    def _call(self, name: str, *operands: Any) -> "Vector":
        signature = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{LANES}f32")
        return Vector(self.builder, self.builder.call(function, operands, fastmath=("nnan", "nsz")))

    def _bits(self) -> Any:
        return self.builder.bitcast(self.value, INTEGERS)

    def _from_bits(self, bits: Any) -> "Vector":
        return Vector(self.builder, self.builder.bitcast(bits, FLOATS))


@dataclass(frozen=True)
class Memory:
    """A table with `width` entries a row: vectors, or floats that are read into every lane. Indexing reads one row."""

    builder: Any
    pointer: Any
    width: int = 1

    @classmethod
    def of_vectors(cls, builder: Any, pointer: Any, width: int = 1) -> "Memory":
        return cls(builder, builder.bitcast(pointer, FLOATS.as_pointer()), width)

    @classmethod
    def local(cls, builder: Any, rows: int, width: int = 1) -> "Memory":
        """Vectors on the stack. LLVM keeps them in registers if every index is a Python integer."""
        return cls.of_vectors(builder, cgutils.alloca_once(builder, ir.ArrayType(FLOATS, rows * width)), width)

    def row(self, number: Any) -> "Memory":
        number = cgutils.intp_t(number) if isinstance(number, int) else number
        offset = self.builder.mul(number, cgutils.intp_t(self.width))
        return Memory(self.builder, self.builder.gep(self.pointer, [offset], inbounds=True), self.width)

    def pin(self) -> None:
        """Make LLVM assume that this table is read and written here, so that it keeps no copies of its own."""
        signature = ir.FunctionType(ir.VoidType(), [self.pointer.type])
        self.builder.asm(signature, "", "r,~{memory}", [self.pointer], side_effect=True)

    def __getitem__(self, column: int) -> Vector:
        value = self.builder.load(self._address(column), align=4)
        if value.type != FLOATS:
            first = self.builder.insert_element(ir.Constant(FLOATS, 0.0), value, cgutils.int32_t(0))
            value = self.builder.shuffle_vector(first, first, ir.Constant(INTEGERS, 0))
        return Vector(self.builder, value)

    def __setitem__(self, column: int, vector: Vector | float) -> None:
        value = vector.value if isinstance(vector, Vector) else ir.Constant(FLOATS, float(vector))
        self.builder.store(value, self._address(column), align=4)

    def _address(self, column: int) -> Any:
        return self.builder.gep(self.pointer, [cgutils.intp_t(column)], inbounds=True)


@contextmanager
def loop(builder: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """A loop in the compiled code, from zero up to `stop`."""
    with cgutils.for_range_slice(builder, cgutils.intp_t(0), stop, cgutils.intp_t(step)) as (index, _):
        yield index
        last_block = builder.block
    # Unrolled any further, the loop would spill its sums. LLVM wants the hint in a node that begins with itself.
    module = builder.module
    hint = module.add_metadata([str(len(module.metadata))])
    hint.operands = (hint, module.add_metadata(["llvm.loop.unroll.disable"]))
    last_block.terminator.set_metadata("llvm.loop", hint)


@contextmanager
def tiles(builder: Any, stop: Any, size: int) -> Iterator[tuple[Any, Any]]:
    """A loop over stretches of at most `size`: where each begins, and how long it is."""
    with loop(builder, stop, size) as first:
        left, full = builder.sub(stop, first), cgutils.intp_t(size)
        yield first, builder.select(builder.icmp_signed("<", left, full), left, full)
