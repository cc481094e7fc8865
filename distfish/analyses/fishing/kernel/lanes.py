"""A SIMD vector of eight float32 lanes for Numba. Each lane holds one sub-pool.

The kernel therefore reads like the method for a single sub-pool, and no step needs a sum across
lanes. LLVM maps the vector onto the processor's registers. Every operation has a fixed order, so
unlike `fastmath` loops it gives the same bits on every machine and in every lane.

The `emit_` functions write LLVM IR at compile time. Those under `@define_intrinsic` are called from
compiled code, without their `builder` argument; they have the usual names of SIMD instructions.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class LanesType(types.Type):
    """The Numba type of a vector of `LANES` float32 values."""

    def __init__(self) -> None:
        super().__init__("Lanes")


Lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        """Make Numba represent `numba_type` as the LLVM vector of eight float32 values."""
        super().__init__(manager, numba_type, VECTOR)  # type: ignore[no-untyped-call, unused-ignore]


def define_intrinsic(return_type: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that makes a Numba intrinsic of `emit(builder, *values)`.

    `emit` writes LLVM IR and returns a value of `return_type`. It receives an array as the pointer
    to its data, and a float as a vector with that value in every lane.
    """

    def decorator(emit: Callable[..., Any]) -> Any:
        """Return a Numba intrinsic that inlines the LLVM IR which `emit` writes."""

        def generate_code(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            """Unpack the intrinsic's argument tuple `packed`, call `emit`, and return its value.

            Arrays are converted to data pointers, and floats are broadcast to all lanes.
            """
            values = []
            arguments = cgutils.unpack_tuple(builder, packed[0])
            for numba_type, value in zip(signature.args[0], arguments, strict=True):
                if isinstance(numba_type, types.Array):
                    value = context.make_array(numba_type)(context, builder, value).data
                elif isinstance(numba_type, types.Float):
                    scalar = context.cast(builder, value, numba_type, types.float32)
                    first = builder.insert_element(VECTOR(None), scalar, ir.IntType(32)(0))
                    value = emit_shuffle(builder, first, first, [0] * LANES)
                values.append(value)
            emitted = emit(builder, *values)
            return context.get_dummy_value() if return_type is types.void else emitted

        def infer_signature(typing_context: Any, *arguments: Any) -> Any:
            """Return the Numba signature for the types `arguments`, and the code generator."""
            return return_type(types.StarArgTuple.from_types(arguments)), generate_code

        return intrinsic(infer_signature)

    return decorator


def emit_shuffle(builder: Any, first: Any, second: Any, indices: Sequence[int]) -> Any:
    """Emit the elements at `indices` of the concatenation of the vectors `first` and `second`."""
    mask = ir.VectorType(ir.IntType(32), len(indices))(list(indices))
    return builder.shuffle_vector(first, second, mask)


def list_alternating(length: int, period: int, parity: int) -> list[int]:
    """Return the indices below `length` in every second block of `period` consecutive indices.

    `parity` 0 selects the even blocks and 1 the odd ones: (8, 2, 1) gives [2, 3, 6, 7].
    """
    return [index for index in range(length) if index // period % 2 == parity]


def emit_call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name` with the arguments `values`."""
    signature = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def emit_pointer(builder: Any, data: Any, index: Any, ir_type: Any = VECTOR) -> Any:
    """Emit a pointer to `ir_type` at element `index * LANES` of `data`, a 32-bit array."""
    start = builder.gep(data, [builder.mul(index, index.type(LANES))])
    return builder.bitcast(start, ir_type.as_pointer())


@define_intrinsic(Lanes)
def splat(builder: Any, value: Any) -> Any:
    """Return a vector with the float `value` in every lane."""
    return value


@define_intrinsic(Lanes)
def load(builder: Any, array: Any, index: Any) -> Any:
    """Return vector `index` of the contiguous `array`, viewed with shape (-1, LANES)."""
    return builder.load(emit_pointer(builder, array, index), align=4)


@define_intrinsic(types.void)
def store(builder: Any, array: Any, index: Any, lanes: Any) -> None:
    """Write `lanes` to vector `index` of the contiguous `array`, viewed with shape (-1, LANES)."""
    builder.store(lanes, emit_pointer(builder, array, index), align=4)


@define_intrinsic(Lanes)
def fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, rounded once (a fused multiply-add)."""
    return emit_call(builder, "llvm.fma.v8f32", VECTOR, left, right, addend)


@define_intrinsic(Lanes)
def sqrt(builder: Any, lanes: Any) -> Any:
    """Return the square root of each lane."""
    return emit_call(builder, "llvm.sqrt.v8f32", VECTOR, lanes)


@define_intrinsic(Lanes)
def fabs(builder: Any, lanes: Any) -> Any:
    """Return the absolute value of each lane."""
    return emit_call(builder, "llvm.fabs.v8f32", VECTOR, lanes)


@define_intrinsic(Lanes)
def select_gt(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `np.where(left > right, then, otherwise)`."""
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@define_intrinsic(Lanes)
def select_eq(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `np.where(left == right, then, otherwise)`."""
    return builder.select(builder.fcmp_ordered("==", left, right), then, otherwise)


@define_intrinsic(types.boolean)
def is_any_gt(builder: Any, left: Any, right: Any) -> Any:
    """Return `np.any(left > right)`."""
    mask = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


def _register_operator(operation: Any, opcode: str) -> None:
    """Implement the binary Python `operation` on two vectors with the LLVM instruction `opcode`."""

    @type_callable(operation)
    def infer_type(context: Any) -> Any:
        """Return Numba's typing function: two `Lanes` operands give `Lanes`, and others None."""
        return lambda left, right: Lanes if left == right == Lanes else None

    def emit_operation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """Emit the LLVM instruction `opcode` on the two operand vectors `values`."""
        return getattr(builder, opcode)(*values)

    lower_builtin(operation, LanesType, LanesType)(emit_operation)


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
