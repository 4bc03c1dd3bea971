"""The grower's scratch memory. Most of it is sized for the worst case, and only the part in use is ever touched."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

from whytree.arrays import Array
from whytree.kernels.compiler.lane_memory import LOOKED_UP
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow import sorting
from whytree.kernels.grow.binned import buffers as binned_buffers
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.exact import entries
from whytree.kernels.grow.exact.search import Columns
from whytree.kernels.grow.grower import MANY_CLASSES, Buffers, Task
from whytree.kernels.grow.node_queue import Job
from whytree.kernels.grow.state import Entries, Ordering, Workspace
from whytree.kernels.layout import BINS

_MOST_TILED = 1 << 19  # bytes. A larger node reads the columns that it tries, one by one.
_LARGE = 1 << 22  # bytes
_FEW_BINS = 32  # with no more, the binned search is the faster for any number of classes


def buffers_for(task: Task) -> Buffers:
    """For one thread. It can be used again for any task on these rows or fewer."""
    params, codings, rows = task.params, task.codes.columns, task.bag.size + 3 * LANES
    unordered = codings["unordered"].nonzero()[0]
    levels = int((codings["blank"] + codings["per_bin"])[unordered].max()) + 2 if len(unordered) else 0
    binned = params.forest and not params.by_ratio
    exact = not binned or (params.classes > MANY_CLASSES and codings["bins"].max() > _FEW_BINS)
    cells = exact * entries.HISTOGRAMS * BINS << max(1, params.shift - params.row_bits)
    spare, (totals, present, ends, left, branch) = _words(rows), _each(_words(5, params.classes + 1))
    work = Workspace(
        samples=_words(rows),
        spare=spare,
        distances=spare.view(np.float64),
        counts=spare.view(np.int32),
        sides=scratch(np.uint8, binned_buffers.SLOTS if binned else 1, rows),
        ranked=scratch(np.uint32, rows),
        regrouped=scratch(np.uint32, rows * bool(params.max_leaves)),
        entries=Entries(*_each(_words(3, rows * exact))),
        grid=np.zeros(cells, np.int64),
        flags=np.zeros(cells, np.uint8),
        scratch=np.zeros(sorting.SCRATCH, np.int32),
        totals=totals,
        present=present,
        ends=ends,
        left=left,
        branch=branch,
    )
    firsts, order, chosen, kept = _each(_words(4, levels))
    by_category = Entries(*_each(_words(3, rows * bool(exact and len(unordered)))))
    return Buffers(
        work,
        Ordering(by_category, firsts, order, chosen, kept, np.empty(levels, np.uint8), np.empty(params.classes + 1)),
        order=np.empty(len(task.offered), np.int32),
        stack=_words(rows, len(Job._fields)),
        heap=_words(min(params.max_leaves, rows) + 1, len(Job._fields)),
        columns=Columns(np.empty((len(task.offered), 3)), np.zeros(entries.HISTOGRAMS, np.int64)) if exact else None,
        binned=_binned_buffers(task, rows, levels, spare) if binned else None,
    )


def _binned_buffers(task: Task, rows: int, levels: int, spare: Array) -> BinnedBuffers:
    cuts = (binned_buffers.SLOTS + 1) * BINS
    (places, offsets, weights, target_sums), halves = _each(_aligned(4, rows)), spare.view(np.int32)
    names, sums, lefts, scores, terms = _each(_aligned(5, cuts))
    digits = task.codes.columns["digits"]
    finer = np.zeros(-(-len(digits) // LANES) * LANES, np.uint8)
    finer[: len(digits)] = digits > 0
    tiles = _aligned(1, min(_MOST_TILED, len(finer) * rows) // 4 * bool(len(task.codes.by_row)))[0]
    return BinnedBuffers(
        rows=places.view(np.uint32),
        offsets=offsets.view(np.uint32),
        weights=weights,
        target_sums=target_sums,
        levels=halves[:rows],
        pulls=halves[rows:],
        tiles=tiles.view(np.uint8),
        finer=finer,
        varied=np.empty(len(finer) + LANES, np.int32),
        n_log_n=task.targets.n_log_n[:LOOKED_UP].astype(np.float32),
        slots=np.empty(binned_buffers.SLOTS, binned_buffers.SLOT),
        probes=np.empty(cuts // LANES, binned_buffers.PROBE),
        probed=np.empty(cuts, np.uint8),
        names=names,
        sums=sums,
        lefts=lefts,
        scores=scores.view(np.float32),
        terms=terms.view(np.float32),
        grid=np.zeros(binned_buffers.GRID, np.int32),
        by_bin=np.zeros((max(2, task.params.classes) * bool(levels), BINS + 2 * LANES), np.int32),
        cells=np.zeros(levels, np.int64),
        listed=np.empty((binned_buffers.SLOTS, levels), np.int32),
    )


def scratch(dtype: DTypeLike, *shape: int) -> Array:
    """A large array is mapped. NumPy would ask for huge pages, which are taken whole at the first touch."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LARGE:
        return np.empty(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def _words(*shape: int) -> Array:
    return scratch(np.int64, *shape)


def _each(matrix: Array) -> list[Array]:
    """Its rows. Iterating would end by raising an IndexError, which takes longer than the rest."""
    return [matrix[row] for row in range(len(matrix))]


def _aligned(count: int, size: int) -> Array:
    """Rows of int32 in which no set of lanes straddles two cache lines."""
    size = -(-size // LANES) * LANES
    flat = scratch(np.int32, count * size + LANES)
    return flat[-flat.ctypes.data // 4 % LANES :][: count * size].reshape(count, size)
