"""The grower's scratch memory. Most of it is sized for the worst case, and only the part in use is ever touched."""

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lane_memory import LOOKED_UP
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.binned.state import HISTOGRAM_SIZE, N_HISTOGRAMS, N_SLOTS, PROBE, SLOT, BinnedBuffers
from whytree.kernels.grow.exact.entries import MAX_HISTOGRAMS
from whytree.kernels.grow.exact.search import CANDIDATE, ExactBuffers
from whytree.kernels.grow.grower import Buffers, Task
from whytree.kernels.grow.node_queue import PendingNode
from whytree.kernels.grow.objectives.medians import PLACES_PER_WORD
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, SUMMARY, Objective, ObjectiveBuffers, Side
from whytree.kernels.grow.small.state import (
    BY_LANE_TYPES,
    BY_ROW_TYPES,
    MAX_LEVELS_TO_WAIT,
    MAX_ROWS,
    N_QUEUES,
    POOL_ROWS,
    POOLED_NODE,
    SAMPLES_PADDING,
    WAITING_TREE,
    ByLane,
    ByRow,
    Pool,
    SmallBuffers,
)
from whytree.kernels.grow.sorting import SCRATCH_SIZE
from whytree.kernels.grow.sparse.state import LIST_SPAN, SUMMED_SAMPLES, SparseBuffers
from whytree.kernels.grow.state import CategoryBuffers, Entries, Workspace
from whytree.kernels.layout import BINS, Codes, SparseCodes
from whytree.learn.allocating import aligned_arrays, scratch

_MAX_TILE_BYTES = 1 << 19  # tiles pay only while they stay in the cache. A larger node reads its columns one by one.
_MAX_WAITING_TREES = 64  # that share the pool. Even with one small node each, they fill a few batches.
_PADDING = max(3 * LANES, SAMPLES_PADDING)  # loads and stores of lanes reach past the last row


def buffers_for(task: Task) -> Buffers:
    """One thread's scratch arrays. They can be used again for any task on these rows or fewer."""
    params = task.params
    n_rows = task.sampler.size + _PADDING
    n_levels = _max_levels(task.codes.columns)
    needs_exact = not (params.uses_binned_search and params.forest)  # a tree and its folds share one kernel
    work = _workspace(task, n_rows, needs_exact)
    n_ordered_entries = n_rows if needs_exact and n_levels else 0
    binned = _binned_buffers(task, n_rows, n_levels, work.spare) if params.uses_binned_search else None
    has_pool = params.forest and task.sparse is None and task.objective is None
    return Buffers(
        work=work,
        categories=_category_buffers(n_levels, n_ordered_entries, params.n_classes),
        column_order=np.empty(len(task.offered), np.int32),
        stack=scratch(np.int64, n_rows, len(PendingNode._fields)),
        heap=scratch(np.int64, min(params.max_leaves, n_rows) + 1, len(PendingNode._fields)),
        exact=_exact_buffers(len(task.offered)) if needs_exact else None,
        binned=binned,
        small=_small_buffers(binned) if binned and has_pool else None,
        sparse=None
        if task.sparse is None
        else _sparse_buffers(task.sparse, params.n_classes, task.objective is not None),
        objective=None if task.objective is None else _objective_buffers(task.objective, n_rows, task.codes),
    )


def _max_levels(codings: Array) -> int:
    """The length of an array by level that serves any column of categories, or 0 if there is none."""
    unordered = codings["unordered"].nonzero()[0]
    if not len(unordered):
        return 0
    ends = codings["blank"] + codings["per_bin"]  # of the blanks' bin, which is the last
    return int(ends[unordered].max()) + 2  # loops without a branch write one past the last category


def _workspace(task: Task, n_rows: int, needs_exact: bool) -> Workspace:
    params = task.params
    width = params.n_classes if task.objective is None else max(params.n_classes, task.objective.width)
    class_bits = max(1, params.weight_shift - params.row_bits)  # a number has two sums to a bin, as two classes do
    n_cells = MAX_HISTOGRAMS * BINS << class_bits if needs_exact else 0
    spare = scratch(np.int64, n_rows)
    class_totals, present_classes, class_ends, left_weights, branch_weights = _int64_arrays(5, width + 1)
    return Workspace(
        samples=scratch(np.int64, n_rows),
        spare=spare,
        distances=spare.view(np.float64),
        counts=spare.view(np.int32),
        sides=scratch(np.uint8, N_SLOTS if params.uses_binned_search else 1, n_rows),
        rows_by_class=scratch(np.uint32, n_rows),
        samples_by_class=scratch(np.uint32, n_rows if params.max_leaves else 0),
        entries=Entries(*_int64_arrays(3, n_rows if needs_exact or task.sparse is not None else 0)),
        histograms=np.zeros(n_cells, np.int64),
        cells_in_use=np.zeros(n_cells, np.uint8),
        sort_scratch=np.zeros(SCRATCH_SIZE, np.int32),
        class_totals=class_totals,
        present_classes=present_classes,
        class_ends=class_ends,
        left_weights=left_weights,
        branch_weights=branch_weights,
    )


def _category_buffers(n_levels: int, n_entries: int, n_classes: int) -> CategoryBuffers:
    starts, order, levels, best_levels = _int64_arrays(4, n_levels)
    return CategoryBuffers(
        entries=Entries(*_int64_arrays(3, n_entries)),
        starts=starts,
        order=order,
        levels=levels,
        best_levels=best_levels,
        key_by_level=np.empty(n_levels, np.uint8),
        class_axis=np.empty(n_classes + 1),
    )


def _exact_buffers(n_columns: int) -> ExactBuffers:
    return ExactBuffers(
        candidates=np.empty(n_columns, CANDIDATE),
        winner=np.empty(1, np.int32),
        batch_histograms=np.empty(MAX_HISTOGRAMS, np.int64),
        histogram_planes=np.zeros(MAX_HISTOGRAMS, np.int64),
    )


def _sparse_buffers(codes: SparseCodes, n_classes: int, has_objective: bool) -> SparseBuffers:
    n_rows = len(codes.row_starts) - 1
    has_lists = has_objective or len(codes.columns) > 0
    n_features = len(codes.feature_starts) - 1
    return SparseBuffers(
        codes=codes,
        summed=np.zeros(1, SUMMED_SAMPLES),
        sums=np.zeros((n_features, max(2, n_classes)), np.int64),
        listed=np.empty(n_features + 1, np.int32),  # a loop without a branch writes one past the last
        is_listed=np.zeros(n_features, np.uint8),
        marks=np.zeros(n_rows, np.uint8),
        samples_by_row=np.empty(n_rows, np.int64),
        spans=np.empty(n_features * has_lists, LIST_SPAN),
        holders=scratch(np.int64, len(codes.features) * has_lists),
    )


def _objective_buffers(objective: Objective, n_rows: int, codes: Codes) -> ObjectiveBuffers:
    origins, means, sums, spreads = np.zeros((4, _in_whole_lanes(objective.width)))
    n_ordered = objective.n_targets if objective.loss == ABSOLUTE_ERROR else 0
    return ObjectiveBuffers(
        summaries=np.zeros(objective.n_targets, SUMMARY),
        gains=scratch(np.float64, n_rows),
        keys=scratch(np.int64, n_rows),
        origins=origins,
        means=means,
        sums=sums,
        spreads=spreads,
        sums_by_bin=scratch(np.float64, BINS if objective.n_targets > 1 else 0, len(sums)),
        ordered_numbers=scratch(np.float64, n_ordered, n_rows),
        ordered_weights=scratch(np.int64, n_ordered, n_rows),
        places=scratch(np.int32, n_ordered, max(n_rows, codes.planes.shape[1])),
        lower_halves=np.empty((n_ordered, len(Side._fields) - 1)),
        on_left=np.zeros(n_rows // PLACES_PER_WORD + 1, np.int64),
    )


def _binned_buffers(task: Task, n_rows: int, n_levels: int, spare: Array) -> BinnedBuffers:
    max_cuts = (N_SLOTS + 1) * BINS  # the extra slot's worth is padding
    rows, row_offsets, weights, target_sums = aligned_arrays([np.uint32, np.uint32, np.int32, np.int32], n_rows)
    cut_ids, left_sums, left_weights, scores, right_terms = aligned_arrays([np.int32] * 3 + [np.float32] * 2, max_cuts)
    class_places, class_weights = aligned_arrays([np.int32] * 2, n_rows * (task.params.n_classes > 2))
    spare_halves = spare.view(np.int32)
    digits = task.codes.columns["digits"]
    width = _in_whole_lanes(len(digits))
    has_finer_levels = np.zeros(width, np.uint8)
    has_finer_levels[: len(digits)] = digits > 0
    tile_bytes = min(_MAX_TILE_BYTES, width * n_rows) if len(task.codes.by_row) else 0
    (tiles,) = aligned_arrays([np.uint8], tile_bytes)
    max_passes = max(2, task.params.n_classes)
    return BinnedBuffers(
        rows=rows,
        row_offsets=row_offsets,
        weights=weights,
        target_sums=target_sums,
        levels=spare_halves[:n_rows],
        projections=spare_halves[n_rows:],
        class_places=class_places,
        class_weights=class_weights,
        tiles=tiles,
        has_finer_levels=has_finer_levels,
        varying_columns=np.empty(width + LANES, np.int32),
        column_gains=np.full(len(digits) * task.params.has_finalists, -np.inf),
        n_log_n=task.targets.n_log_n[:LOOKED_UP].astype(np.float32),
        slots=np.empty(N_SLOTS, SLOT),
        probes=np.empty(max_cuts // LANES, PROBE),
        probe_keys=np.empty(max_cuts, np.uint8),
        cut_ids=cut_ids,
        left_sums=left_sums,
        left_weights=left_weights,
        scores=scores,
        right_terms=right_terms,
        histograms=np.zeros(N_HISTOGRAMS * HISTOGRAM_SIZE, np.int32),
        running_by_bin=np.zeros((max_passes if n_levels else 1, HISTOGRAM_SIZE + LANES), np.int32),
        sums_by_level=np.zeros(n_levels, np.int64),
        slot_levels=np.empty((N_SLOTS, n_levels), np.int32),
    )


def _small_buffers(binned: BinnedBuffers) -> SmallBuffers:
    n_places = 2 * POOL_ROWS + LANES
    has_lists = len(binned.sums_by_level) > MAX_LEVELS_TO_WAIT
    pool = Pool(
        n_rows=np.zeros(1, np.int64),
        samples=np.empty(POOL_ROWS + MAX_ROWS, np.int64),
        nodes=np.empty(n_places, POOLED_NODE),
        kinds=np.zeros(n_places, np.int32),
        queues=np.full(N_QUEUES, -1, np.int32),
        listed=np.empty(n_places, np.int32),
        trees=np.empty(1 if has_lists else _MAX_WAITING_TREES, WAITING_TREE),
    )
    return SmallBuffers(
        pool=pool,
        by_row=ByRow(*aligned_arrays(BY_ROW_TYPES, MAX_ROWS * LANES)),
        by_lane=ByLane(*aligned_arrays(BY_LANE_TYPES, LANES)),
        column_orders=np.empty((LANES, len(binned.varying_columns)), np.int32),
        has_finer_levels=binned.has_finer_levels,
    )


def _int64_arrays(count: int, size: int) -> list[Array]:
    return aligned_arrays([np.int64] * count, size)


def _in_whole_lanes(size: int) -> int:
    return -(-size // LANES) * LANES
