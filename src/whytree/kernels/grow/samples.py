"""Turn the rows that a tree draws into its samples, in order of class."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.lane_memory import append, gather, load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_int32, as_int64, bits_of, lane_numbers, sum_of
from whytree.kernels.compiler.views import local_array, sliced
from whytree.kernels.grow.packing import label_of
from whytree.kernels.grow.random_draws import RowSampler, draw_rows
from whytree.kernels.grow.state import GrowerParams, Workspace


@called
def _order_by_class(n_labels: int, params: GrowerParams, work: Workspace, order: Array) -> None:
    """Fill `order` with the places of the labels in `work.counts`, by a stable counting sort."""
    labels = sliced(work.counts, 0, n_labels)
    next_places = work.class_totals
    n_classes = max(params.n_classes, 1)
    for label in range(n_classes):
        next_places[label] = 0
    for i in range(n_labels):
        next_places[at(labels[i])] += 1
    place = 0
    for label in range(n_classes):
        class_size = next_places[label]
        next_places[label] = place
        place += class_size
    for i in range(n_labels):
        order[at(next_places[at(labels[i])])] = i
        next_places[at(labels[i])] += 1


@called
def order_rows_by_class(sampler: RowSampler, labels: Array, params: GrowerParams, work: Workspace) -> None:
    """Fill `work.rows_by_class`, once for all the trees that draw from these rows."""
    for i in range(sampler.size):
        row = sampler.rows[i] if len(sampler.rows) else i
        work.counts[i] = labels[at(row)] if len(labels) else 0
    _order_by_class(sampler.size, params, work, work.rows_by_class)
    store(work.rows_by_class, sampler.size, as_int32(0))  # the last set of lanes must gather from real rows


@called
def restore_class_order(samples: Array, params: GrowerParams, work: Workspace) -> None:
    """Put samples that were partitioned back in order of class."""
    for i in range(len(samples)):
        work.counts[i] = label_of(samples[i], params)
    _order_by_class(len(samples), params, work, work.samples_by_class)
    for i in range(len(samples)):
        work.spare[i] = samples[work.samples_by_class[i]]
    for i in range(len(samples)):
        samples[i] = work.spare[i]


@called
def fill_samples(
    sampler: RowSampler, labels: Array, params: GrowerParams, seed: int, work: Workspace
) -> tuple[int, int]:
    """Draw one tree's samples, and return their number and weight. A row drawn twice is one sample of weight 2."""
    places = work.rows_by_class
    rows = local_array(places, LANES)
    n_samples = plain(0)
    weight_sums = as_int64(0)
    if sampler.draws:
        draw_rows(sampler, seed, work.counts)
    for i in strides(0, sampler.size):
        weights = as_int64(gather(work.counts, places, i)) if sampler.draws else as_int64(1)
        if len(sampler.weights):
            weights = weights * gather(sampler.weights, places, i)
        weights = pick(lane_numbers() < sampler.size - i, weights, 0)
        samples = gather(sampler.rows, places, i) if len(sampler.rows) else as_int64(load(places, i))
        if len(labels):
            store(rows, 0, samples)
            samples = samples | as_int64(gather(labels, rows, 0)) << params.row_bits
        n_samples = append(work.samples, n_samples, samples | weights << params.weight_shift, weights > 0)
        weight_sums = weight_sums + weights
    weight = sum_of(weight_sums)
    if params.rebalanced:
        weight = _rebalance(sliced(work.samples, 0, n_samples), weight, params, work.class_totals)
    return n_samples, weight


@called
def _rebalance(samples: Array, total: int, params: GrowerParams, class_weights: Array) -> int:
    """Share the total weight evenly among the classes. Returns the new total, which only rounding makes differ."""
    for label in range(params.n_classes):
        class_weights[label] = 0
    n_present = 0
    for i in range(len(samples)):
        label = label_of(samples[i], params)
        n_present += class_weights[label] == 0
        class_weights[label] += samples[i] >> params.weight_shift
    new_total = 0
    for i in range(len(samples)):
        factor = total / n_present / class_weights[label_of(samples[i], params)]
        weight = max(1, int((samples[i] >> params.weight_shift) * factor))
        class_and_row = samples[i] & (1 << params.weight_shift) - 1
        samples[i] = weight << params.weight_shift | class_and_row
        new_total += weight
    return new_total


@called
def record_drawn(n_rows: int, work: Workspace, drawn: Array) -> None:
    """Set a bit in `drawn` for each row on offer that the tree drew. It must come straight after `fill_samples`."""
    for i in strides(0, n_rows):
        bits = bits_of((load(work.counts, i) > 0) & (lane_numbers() < n_rows - i))
        byte = i >> 3
        drawn[min(byte + 1, len(drawn) - 1)] = bits >> 8  # if there is no such byte, the next line writes over it
        drawn[byte] = bits
