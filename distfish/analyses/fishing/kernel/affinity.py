"""The affinity matrices of eight sub-pools, and their products with a vector.

A matrix is symmetric, so only the entries below the diagonal are stored, as 16-bit integers. They
are laid out in bands of `ROWS` rows, column by column, with two entries in each 32-bit word.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from distfish.analyses.fishing.alignment import make_aligned_zeros
from distfish.analyses.fishing.kernel.lanes import (
    INTEGERS,
    LANES,
    VECTOR,
    Lanes,
    define_intrinsic,
    fabs,
    fma,
    load,
    select_gt,
    splat,
    store,
)
from distfish.analyses.fishing.kernel.products import (
    COLUMNS,
    MAX_LEVEL,
    ROWS,
    gather_rows,
    multiply_int8,
    multiply_int16,
)
from distfish.analyses.jit import compile_cached, compile_inline

_MAX_ENTRY = 65535.0
_MID_LEVEL = MAX_LEVEL // 2
_OFFSET, _SCALE, _BAIT = range(3)
"""The positions of the fields in a row's tail."""


class GeneTable(NamedTuple):
    """The input of the rounds: a row for each bait gene, each candidate, and one padding gene."""

    table: np.ndarray
    """int32, shape (bait_count + candidate_count + 1, stride). A row is a gene's profile and a
    tail: the offset and scale of its dot products, and its affinities to the bait."""
    word_count: int
    """The number of 32-bit words of a profile that are used."""
    tail_start: int
    """The column of `table` at which the tail starts."""
    bait_count: int
    is_coarse: bool
    """Whether the profiles are quantized to int8."""

    @classmethod
    def from_profiles(
        cls,
        profiles: np.ndarray,
        candidates: np.ndarray,
        bait_affinities: np.ndarray,
        sample_count: int,
        is_coarse: bool,
    ) -> Self:
        """Build the table for the rows `candidates` of `profiles`, an array from `to_profiles`.

        `bait_affinities`, shape (bait_count + candidate_count, bait_count), has the affinities of
        the bait genes and then of the candidates to the bait. They are clipped at 1: a bait that
        outweighed its sub-pool, as it can in a very large pool, would shrink in the embedding, and
        k-means would then split noise.

        Affinities among candidates come from `profiles`. `is_coarse` quantizes these to 45 levels,
        which for ranks changes a correlation by 3% of its sampling error.
        """
        bait_count, per_word = bait_affinities.shape[1], 4 if is_coarse else 2
        word_count = -(-sample_count // (2 * per_word)) * 2
        tail_start = profiles.shape[1] // per_word
        if profiles.dtype != np.int16 or tail_start % LANES or word_count > tail_start:
            raise ValueError(f"profiles must be from to_profiles, with {sample_count} samples.")
        width = tail_start + -(-(_BAIT + bait_count) // LANES) * LANES
        table = make_aligned_zeros(bait_count + len(candidates) + 1, width, dtype=np.int32)
        to_bait = table.view(np.float32)[:-1, tail_start + _BAIT :][:, :bait_count]
        np.multiply(np.minimum(bait_affinities, 1), _MAX_ENTRY, out=to_bait)
        source = np.ascontiguousarray(profiles).view()
        source.flags.writeable = False  # Numba would compile a second version for writable arrays.
        dtypes = (np.int8, np.int16, np.int32, np.float32)
        views = tuple(table[bait_count:].view(dtype) for dtype in dtypes)
        rows = np.arange(len(source))[candidates]
        _encode_rows(source, rows, views, (word_count * per_word, tail_start, is_coarse))
        return cls(table, word_count, tail_start, bait_count, is_coarse)


@compile_cached
def _encode_rows(
    profiles: np.ndarray,
    rows: np.ndarray,
    views: tuple[np.ndarray, ...],
    settings: tuple[int, int, bool],
) -> None:
    """Write `profiles[rows]` to the candidates' rows of a `GeneTable`, with their normalization.

    `views` has those rows as int8, int16, int32 and float32. `settings` is
    `(length, tail_start, is_coarse)`. The first `length` values of each profile are copied, or
    quantized to 45 int8 levels if `is_coarse`. The offset and scale that convert the row's dot
    products to correlations are written from the 32-bit column `tail_start` on.
    """
    int8s, int16s, int32s, floats = views
    length, tail_start, is_coarse = settings
    for gene in range(len(rows)):
        row = profiles[rows[gene]]
        peak, total, squares = np.int16(1), np.int32(0), np.int32(0)
        if is_coarse:
            for index in range(length):
                peak = max(peak, np.int16(abs(row[index])))
            step, levels = np.float32(_MID_LEVEL) / np.float32(peak), int8s[gene]
            for index in range(length):
                level = np.int32(np.float32(row[index]) * step + np.float32(_MID_LEVEL + 0.5))
                levels[index] = level
                total = np.int32(total + level)
                squares = np.int32(squares + (level - _MID_LEVEL) * (level - _MID_LEVEL))
            # Subtracting both genes' offsets from a dot product centres their levels on _MID_LEVEL.
            int32s[gene, tail_start + _OFFSET] = _MID_LEVEL * total - length * _MID_LEVEL**2 // 2
        else:
            for index in range(length):
                int16s[gene, index] = row[index]
                squares = np.int32(squares + row[index] * row[index])
        floats[gene, tail_start + _SCALE] = np.sqrt(_MAX_ENTRY / squares) if squares else 0


class Buffers(NamedTuple):
    """The working memory of `fill_affinities`, and its result."""

    bands: np.ndarray
    """Shape (width * (width + ROWS) / 4, LANES): the packed affinity matrices."""
    starts: np.ndarray
    """Shape (width, LANES): the offset of each gene's row in `GeneTable.table`, in words."""
    gathered: np.ndarray
    """Shape (width, stride, LANES): those rows."""
    offsets: np.ndarray
    """Shape (width, LANES): the offset from each row's tail, whose bits are int32."""
    scales: np.ndarray
    """Shape (width, LANES): the scale from each row's tail."""
    block: np.ndarray
    """Shape (COLUMNS * ROWS, LANES): one block of dot products, whose bits are int32."""

    @classmethod
    def allocate(cls, width: int, genes: GeneTable) -> Self:
        """Allocate working memory for the affinity matrices of eight sub-pools of `width` genes.

        The bait's rows of `genes` are copied into every lane now, because all sub-pools share them.
        """
        gathered = make_aligned_zeros(width, genes.table.shape[1], LANES)
        gathered[: genes.bait_count] = genes.table[: genes.bait_count, :, None].view(np.float32)
        return cls(
            make_aligned_zeros(width * (width + ROWS) // 4, LANES),
            np.zeros((width, LANES), np.int64),
            gathered,
            make_aligned_zeros(width, LANES),
            make_aligned_zeros(width, LANES),
            make_aligned_zeros(COLUMNS * ROWS, LANES),
        )


@define_intrinsic(Lanes)
def _subtract_offsets(builder: Any, *lanes: Any) -> Any:
    """Return `first - second - third` as floats, for three vectors whose bits are int32."""
    first, second, third = (builder.bitcast(vector, INTEGERS) for vector in lanes)
    return builder.sitofp(builder.sub(builder.sub(first, second), third), VECTOR)


@define_intrinsic(Lanes)
def _pack_halves(builder: Any, low: Any, high: Any) -> Any:
    """Truncate `low` and `high` to integers, and pack them into the two halves of each lane."""
    shifted = builder.shl(builder.fptosi(high, INTEGERS), INTEGERS([16] * LANES))
    return builder.bitcast(builder.or_(builder.fptosi(low, INTEGERS), shifted), VECTOR)


@define_intrinsic(Lanes)
def _unpack_low(builder: Any, packed: Any) -> Any:
    """Return the low 16 bits of each lane as a float."""
    bits = builder.and_(builder.bitcast(packed, INTEGERS), INTEGERS([0xFFFF] * LANES))
    return builder.sitofp(bits, VECTOR)


@define_intrinsic(Lanes)
def _unpack_high(builder: Any, packed: Any) -> Any:
    """Return the high 16 bits of each lane as a float."""
    bits = builder.lshr(builder.bitcast(packed, INTEGERS), INTEGERS([16] * LANES))
    return builder.sitofp(bits, VECTOR)


@compile_inline
def _compute_candidate_affinity(work: Buffers, row: int, column: int, index: int) -> Any:
    """Convert the dot product of two candidates to their affinity (absolute correlation).

    `row` and `column` are their indices in each lane's sub-pool, and the product is vector `index`
    of `work.block`. The result is scaled to 0–65535, with 0.5 added so that truncation rounds it.
    """
    offsets, scales = work.offsets, work.scales
    dot = _subtract_offsets(load(work.block, index), load(offsets, row), load(offsets, column))
    entry = fma(fabs(dot), load(scales, row) * load(scales, column), 0.5)
    return select_gt(_MAX_ENTRY, entry, entry, _MAX_ENTRY)


@compile_inline
def _load_bait_entry(work: Buffers, genes: GeneTable, row: int, column: int) -> Any:
    """Return the precomputed affinity of each sub-pool's gene `row` to the bait gene `column`.

    It is scaled to 0–65535, with 0.5 added so that truncation rounds it.
    """
    tail = row * genes.table.shape[1] + genes.tail_start
    return load(work.gathered, tail + _BAIT + column) + splat(0.5)


@compile_inline
def _compute_entry(work: Buffers, genes: GeneTable, row: int, column: int, index: int) -> Any:
    """Return entry (`row`, `column`) of the lower triangle of each lane's affinity matrix.

    It is 0 on and above the diagonal, and precomputed if `column` is a bait gene. Otherwise it is
    derived from the dot product in vector `index` of `work.block`. Affinities are scaled to
    0–65535, with 0.5 added so that truncation rounds them.
    """
    if column >= row:
        return splat(0.0)
    if column < genes.bait_count:
        return _load_bait_entry(work, genes, row, column)
    return _compute_candidate_affinity(work, row, column, index)


@compile_inline
def fill_affinities(work: Buffers, genes: GeneTable, members: np.ndarray) -> None:
    """Write the affinity (absolute correlation) matrices of eight sub-pools to `work.bands`.

    `members`, shape (width, LANES), has each sub-pool's row indices of `genes.table`, with the bait
    first. Only the lower triangles are stored, as 16-bit integers in which 65535 means 1.
    """
    rows, stride, bait_count = work.gathered, genes.table.shape[1], genes.bait_count
    for gene in range(bait_count, len(members)):
        for lane in range(LANES):
            work.starts[gene, lane] = members[gene, lane] * stride
    gather_rows(genes.table, work.starts[bait_count:], rows[bait_count:])
    for gene in range(bait_count, len(members)):
        store(work.offsets, gene, load(rows, gene * stride + genes.tail_start + _OFFSET))
        store(work.scales, gene, load(rows, gene * stride + genes.tail_start + _SCALE))
    index = 0
    for top in range(0, len(members), ROWS):
        for left in range(0, top + ROWS, COLUMNS):
            if left + COLUMNS > bait_count and genes.is_coarse:
                multiply_int8(rows, top, rows, left, stride, genes.word_count, work.block)
            elif left + COLUMNS > bait_count:
                multiply_int16(rows, top, rows, left, stride, genes.word_count, work.block)
            # Most blocks touch neither the bait nor the diagonal, and need no test per entry.
            is_interior = bait_count <= left < top
            for column in range(COLUMNS):
                for row in range(0, ROWS, 2):
                    slot = column * ROWS + row
                    if is_interior:
                        low = _compute_candidate_affinity(work, top + row, left + column, slot)
                        high = _compute_candidate_affinity(
                            work, top + row + 1, left + column, slot + 1
                        )
                    else:
                        low = _compute_entry(work, genes, top + row, left + column, slot)
                        high = _compute_entry(work, genes, top + row + 1, left + column, slot + 1)
                    store(work.bands, index, _pack_halves(low, high))
                    index += 1


@compile_inline
def multiply_affinities(bands: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Write `A @ vector` to `out`, for each lane's symmetric affinity matrix `A`.

    `bands` has the packed lower triangles that `fill_affinities` writes. `vector` and `out` have
    shape (width, LANES). Each entry is read once for both triangles.
    """
    index = 0
    for top in range(0, len(out), ROWS):
        x0, x1 = load(vector, top), load(vector, top + 1)
        x2, x3 = load(vector, top + 2), load(vector, top + 3)
        y0 = y1 = y2 = y3 = splat(0.0)
        for row in range(ROWS):
            store(out, top + row, y0)
        for column in range(top + ROWS):
            upper, lower, x = load(bands, index), load(bands, index + 1), load(vector, column)
            a0, a1 = _unpack_low(upper), _unpack_high(upper)
            a2, a3 = _unpack_low(lower), _unpack_high(lower)
            y0, y1, y2, y3 = fma(a0, x, y0), fma(a1, x, y1), fma(a2, x, y2), fma(a3, x, y3)
            mirrored = fma(a1, x1, fma(a0, x0, load(out, column)))
            store(out, column, fma(a3, x3, fma(a2, x2, mirrored)))
            index += 2
        store(out, top, load(out, top) + y0)
        store(out, top + 1, load(out, top + 1) + y1)
        store(out, top + 2, load(out, top + 2) + y2)
        store(out, top + 3, load(out, top + 3) + y3)
