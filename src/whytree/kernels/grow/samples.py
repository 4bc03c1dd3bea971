"""Turn the rows that a tree draws into its samples."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.lane_memory import append, gather, load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_int32, as_int64, bits_of, lane_numbers, sum_of
from whytree.kernels.compiler.views import local_array, sliced
from whytree.kernels.grow.node_sums import label_of, order_by_class
from whytree.kernels.grow.random_draws import Bag, draw_rows
from whytree.kernels.grow.state import GrowerParams, Workspace


@called
def rank_rows(bag: Bag, labels: Array, params: GrowerParams, work: Workspace) -> None:
    """Put the rows on offer in order of class, once for all trees."""
    for i in range(bag.size):
        work.counts[i] = labels[at(bag.rows[i] if len(bag.rows) else i)] if len(labels) else 0
    order_by_class(sliced(work.counts, 0, bag.size), params, work.totals, work.ranked)
    store(work.ranked, bag.size, as_int32(0))


@called
def fill_samples(bag: Bag, labels: Array, params: GrowerParams, seed: int, work: Workspace) -> tuple[int, int]:
    """One tree's rows. Gives their count and their weight. A row drawn twice is one sample of weight 2."""
    counts, rows, count, totals = work.counts, local_array(work.ranked, LANES), plain(0), as_int64(0)
    if bag.draws:
        draw_rows(bag, seed, counts)
    for i in strides(0, bag.size):
        weights = as_int64(gather(counts, work.ranked, i)) if bag.draws else as_int64(1)
        weights = weights * gather(bag.weights, work.ranked, i) if len(bag.weights) else weights
        weights = pick(lane_numbers() < bag.size - i, weights, 0)
        samples = gather(bag.rows, work.ranked, i) if len(bag.rows) else as_int64(load(work.ranked, i))
        if len(labels):
            store(rows, 0, samples)
            samples = samples | as_int64(gather(labels, rows, 0)) << params.row_bits
        count, totals = append(work.samples, count, samples | weights << params.shift, weights > 0), totals + weights
    total = sum_of(totals)
    if params.rebalanced:
        total = _rebalance(work.samples[:count], total, params, work.totals)
    return count, total


@called
def _rebalance(samples: Array, total: int, params: GrowerParams, totals: Array) -> int:
    """Share the weight evenly among the classes. Gives the new total, which only rounding makes differ."""
    for label in range(params.classes):
        totals[label] = 0
    present, new_total = 0, 0
    for sample in samples:
        present += totals[label_of(sample, params)] == 0
        totals[label_of(sample, params)] += sample >> params.shift
    for i in range(len(samples)):
        weight = max(1, int((samples[i] >> params.shift) * (total / present / totals[label_of(samples[i], params)])))
        samples[i], new_total = weight << params.shift | samples[i] & (1 << params.shift) - 1, new_total + weight
    return new_total


@called
def note_drawn(size: int, work: Workspace, drawn: Array) -> None:
    """Straight after `fill_samples`: a bit for each of the rows on offer."""
    for i in strides(0, size):
        bits = bits_of((load(work.counts, i) > 0) & (lane_numbers() < size - i))
        drawn[min((i >> 3) + 1, len(drawn) - 1)] = bits >> 8  # if there is no such byte, the next line writes over it
        drawn[i >> 3] = bits
