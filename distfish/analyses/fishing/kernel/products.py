"""Dot products of integer rows, eight at a time. They are exact, so equal on every processor.

Rows are first *gathered*: transposed so that one vector holds the same 32-bit word of eight rows. A
word is two int16 values, or four *coarse* int8 values, which multiply twice as fast.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from distfish.analyses.fishing.alignment import make_aligned_zeros
from distfish.analyses.fishing.kernel.lanes import (
    INTEGERS,
    LANES,
    define_intrinsic,
    emit_call,
    emit_pointer,
    emit_shuffle,
    list_alternating,
)
from distfish.analyses.jit import compile_cached, compile_inline

ROWS, COLUMNS = 4, 2
"""The shape of a block of products, chosen to fill the registers."""
MAX_LEVEL = 44
"""Coarse values range from 0 to this, so that `_RUN_LENGTH` pairs of products fit 16 bits."""
_RUN_LENGTH = 16
_TARGETS_PER_PASS = 32
_PREFETCH_WORDS = 2 * LANES
"""The stride at which the next rows are prefetched. The hardware prefetcher loads the rest."""
_INT8, _INT16, _INT32, _INT64 = map(ir.IntType, (8, 16, 32, 64))
_OPCODES = {
    "+avx512bw": (2, "llvm.x86.avx512.pmaddw.d.512", "llvm.x86.avx512.pmaddubs.w.512"),
    "+avx2": (1, "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx2.pmadd.ub.sw"),
    "": (1, "", ""),
}
"""By processor feature: vectors per register, and the multiply-add opcodes for int16 and int8."""


def _emit_pair_sums(builder: Any, opcode: str, first: Any, second: Any) -> Any:
    """Emit `first * second` at twice the bit width, with adjacent pairs of products summed.

    `opcode` names the x86 instruction that does this, or is empty for the portable code.
    """
    count, wider = first.type.count, ir.IntType(2 * first.type.element.width)
    if opcode:
        return emit_call(builder, opcode, ir.VectorType(wider, count // 2), first, second)
    wide = builder.mul(*(builder.sext(v, ir.VectorType(wider, count)) for v in (first, second)))
    even, odd = (emit_shuffle(builder, wide, wide, list_alternating(count, 1, i)) for i in (0, 1))
    return builder.add(even, odd)


def _define_block_product(is_coarse: bool) -> Any:
    """Return a Numba intrinsic that computes one `ROWS` × `COLUMNS` block of integer dot products.

    It is called as `(rows, top, columns, left, stride, word_count, out)`, and writes the products
    of `rows[top : top + ROWS]` with `columns[left : left + COLUMNS]` to `out`, as int32 of
    shape (COLUMNS, ROWS, LANES). Both inputs have the layout of `gather_rows`,
    shape (row_count, stride, LANES), and hold int8 if `is_coarse`, or else int16. The products
    cover the first `word_count` 32-bit words, which must be an even number.
    """

    def emit_block(builder: Any, *arguments: Any) -> None:
        """Emit the LLVM IR that computes one block of dot products and stores it in `out`.

        `arguments` is `(rows, top, columns, left, stride, word_count, out)`. The code uses AVX-512
        or AVX2 instructions if the processor has them.
        """
        rows, top, columns, left, stride, word_count, out = arguments
        features = cpu_target.target_context.codegen().magic_tuple()[2]
        span, opcode_16, opcode_8 = next(row for flag, row in _OPCODES.items() if flag in features)
        opcode = opcode_8 if is_coarse else opcode_16
        sums = ir.VectorType(_INT32, span * LANES)
        halves = ir.VectorType(_INT16, 2 * sums.count)
        operand_type = ir.VectorType(_INT8, 4 * sums.count) if is_coarse else halves

        def allocate_sums(start: Any) -> list[Any]:
            """Emit a stack accumulator for each product of the block, initialized to `start`."""
            return [cgutils.alloca_once_value(builder, start) for _ in range(ROWS * COLUMNS)]

        def emit_add(slot: Any, value: Any) -> None:
            """Emit `*slot += value`, where `slot` points to an accumulator."""
            builder.store(builder.add(builder.load(slot), value), slot)

        def emit_products(start: Any, stop: Any, slots: list[Any]) -> None:
            """Emit a loop that accumulates the block's dot products over words `start` to `stop`.

            `slots` has a pointer to an accumulator for each pair of a column and a row.
            """
            with cgutils.for_range_slice(builder, start, stop, _INT64(span)) as (word, _):

                def emit_load(array: Any, first: Any, row: int) -> Any:
                    """Emit a load of the loop's current word in row `first + row` of `array`."""
                    index = builder.add(builder.mul(builder.add(first, _INT64(row)), stride), word)
                    return builder.load(emit_pointer(builder, array, index, operand_type), align=4)

                operands = [emit_load(columns, left, column) for column in range(COLUMNS)]
                for row in range(ROWS):
                    operand = emit_load(rows, top, row)
                    for column, other in enumerate(operands):
                        product = _emit_pair_sums(builder, opcode, operand, other)
                        emit_add(slots[column * ROWS + row], product)

        totals = allocate_sums(sums(None))
        if not is_coarse:
            emit_products(_INT64(0), word_count, totals)
        else:
            run = _INT64(_RUN_LENGTH * span)
            with cgutils.for_range_slice(builder, _INT64(0), word_count, run) as (start, _):
                # The 16-bit sums are sign-extended, so they start at -2**15. `bias` corrects that.
                partial = allocate_sums(halves([-(2**15)] * halves.count))
                stop = builder.add(start, run)
                stop = builder.select(builder.icmp_signed("<", stop, word_count), stop, word_count)
                emit_products(start, stop, partial)
                for total, slot in zip(totals, partial, strict=True):
                    ones = halves([1] * halves.count)
                    emit_add(total, _emit_pair_sums(builder, opcode_16, builder.load(slot), ones))
            run_count = builder.udiv(builder.add(word_count, _INT64(run.constant - 1)), run)
            bias = builder.insert_element(sums(None), builder.trunc(run_count, _INT32), _INT32(0))
            bias = emit_shuffle(builder, bias, bias, [0] * sums.count)
            bias = builder.shl(bias, sums([16] * sums.count))
            for total in totals:
                emit_add(total, bias)
        for block_index, total in enumerate(map(builder.load, totals)):
            if span == 2:
                sides = (list_alternating(2 * LANES, LANES, side) for side in (0, 1))
                total = builder.add(*(emit_shuffle(builder, total, total, side) for side in sides))
            builder.store(total, emit_pointer(builder, out, _INT64(block_index), INTEGERS), align=4)

    return define_intrinsic(types.void)(emit_block)


multiply_int16, multiply_int8 = _define_block_product(False), _define_block_product(True)


@define_intrinsic(types.void)
def _transpose_words(builder: Any, table: Any, starts: Any, word: Any, out: Any, slot: Any) -> None:
    """Emit an 8 × 8 transposition that copies part of eight rows of `table` into SIMD lanes.

    `starts`, shape (LANES,), has the offset of each lane's row in `table`, in 32-bit words. For i
    below 8, vector `slot + i` of `out` receives word `word + i` of each of these rows.
    """
    rows = []
    for lane in range(LANES):
        start = builder.add(builder.load(builder.gep(starts, [_INT64(lane)])), word)
        pointer = builder.bitcast(builder.gep(table, [start]), INTEGERS.as_pointer())
        rows.append(builder.load(pointer, align=4))
    for run in (1, 2, 4):  # Swap off-diagonal blocks of increasing size.
        for row in list_alternating(LANES, run, 0):
            first, second = rows[row], rows[row + run]
            lower = [n + (LANES - run) * (n // run % 2) for n in range(LANES)]
            rows[row] = emit_shuffle(builder, first, second, lower)
            rows[row + run] = emit_shuffle(builder, first, second, [n + run for n in lower])
    for offset, vector in enumerate(rows):
        pointer = emit_pointer(builder, out, builder.add(slot, _INT64(offset)), INTEGERS)
        builder.store(vector, pointer, align=4)


@define_intrinsic(types.void)
def _prefetch_word(builder: Any, table: Any, index: Any) -> None:
    """Prefetch the cache line of the word at the flat `index` of `table`."""
    pointer = builder.bitcast(builder.gep(table, [index]), _INT8.as_pointer())
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT32(0), _INT32(3), _INT32(1))


@compile_inline
def gather_rows(table: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Copy rows of `table` to `out`, interleaved so that each SIMD lane holds a different row.

    `table` has shape (row_count, word_count), and `starts`, shape (slot_count, LANES), has the flat
    offset of each row to copy. The result is
    `out[slot, word, lane] = table.flat[starts[slot, lane] + word]`.
    """
    slot_count, word_count = len(starts), table.shape[1]
    for slot in range(slot_count):
        next_starts = starts[min(slot + 2, slot_count - 1)]
        for word in range(0, word_count, LANES):
            if word % _PREFETCH_WORDS == 0:
                for lane in range(LANES):
                    _prefetch_word(table, next_starts[lane] + word)
            _transpose_words(table, starts[slot], word, out, slot * word_count + word)


def compute_products(
    profiles: np.ndarray, targets: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return `profiles[rows] @ targets.T` as int32, shape (row_count, target_count).

    `profiles` and `targets` are int16 arrays from `to_profiles`. `rows` defaults to all rows.
    """
    for array in (profiles, targets):  # Compiled code checks no types or bounds.
        if array.dtype != np.int16 or array.shape[1] != profiles.shape[1] or array.shape[1] % 32:
            raise ValueError("profiles and targets must be equally wide rows from to_profiles.")
    table = np.ascontiguousarray(profiles).view(np.int32)
    table.flags.writeable = False  # Numba would compile a second version for writable arrays.
    rows = np.arange(len(table)) if rows is None else np.arange(len(table))[rows]
    starts = np.r_[rows, np.zeros(-len(rows) % (ROWS * LANES), int)] * table.shape[1]
    out = np.empty((len(starts), len(targets) + -len(targets) % COLUMNS), np.int32)
    groups = starts.reshape(-1, ROWS, LANES)
    for first in range(0, len(targets), _TARGETS_PER_PASS):
        chunk = targets[first : first + _TARGETS_PER_PASS]
        column_count = len(chunk) + -len(chunk) % COLUMNS
        columns = make_aligned_zeros(column_count, table.shape[1], LANES, dtype=np.int32)
        columns[: len(chunk)] = np.ascontiguousarray(chunk).view(np.int32)[:, :, None]
        gathered = make_aligned_zeros(ROWS, table.shape[1], LANES, dtype=np.int32)
        block = make_aligned_zeros(COLUMNS, ROWS * LANES, dtype=np.int32)
        _fill_products(table, groups, (gathered, columns, block), out, first)
    return out[: len(rows), : len(targets)]


@compile_cached
def _fill_products(
    table: np.ndarray,
    starts: np.ndarray,
    buffers: tuple[np.ndarray, ...],
    out: np.ndarray,
    first: int,
) -> None:
    """Write the dot products of rows of `table` with target rows to `out`, from column `first` on.

    `table` has int16 gene profiles, viewed as 32-bit words. `starts`,
    shape (group_count, ROWS, LANES), has the flat offsets of the rows to multiply. `buffers` is
    (scratch space for those rows, the targets with each word repeated in every lane, scratch space
    for one block of products). `out` has shape (`starts.size`, padded target count).
    """
    rows, columns, block = buffers
    word_count = table.shape[1]
    for group in range(len(starts)):
        gather_rows(table, starts[group], rows)
        for left in range(0, len(columns), COLUMNS):
            multiply_int16(rows, 0, columns, left, word_count, word_count, block)
            for row in range(ROWS * LANES):
                for column in range(COLUMNS):
                    out[group * ROWS * LANES + row, first + left + column] = block[column, row]
