"""Hold grown trees to monotonic constraints. docs/constraints.md has the method, and what it costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from whytree.arrays import Array
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import LEAF_STAT, NODE, OPTIMUM, PackedTrees
from whytree.kernels.monotonic import regions
from whytree.kernels.monotonic.debts import Probes
from whytree.kernels.monotonic.isotonic import ARC, GROUP, VERTEX, Network
from whytree.kernels.monotonic.leaves import Rules, Workspace, constrain_trees
from whytree.kernels.monotonic.order import STEP, Order
from whytree.kernels.monotonic.summaries import SUMMARY
from whytree.learn.context import Grown, TrainingContext
from whytree.model.monotonic import Constraints, constraints_on
from whytree.model.prediction import Walker
from whytree.model.tree import Tree, pack_trees, trees_of
from whytree.table.table import Table
from whytree.threads import in_threads, spans

# Nearly all of the time goes on pairs of leaves, so these keep it in proportion to the rows. A forest's next trees make
# up for the detail that one loses. A single tree has no such help, and so has room for any that a person would read.
_FOREST_PAIRS_PER_ROW = 0.5
_MIN_FOREST_PAIRS = 256
_TREE_PAIRS_PER_ROW = 2
_MIN_TREE_PAIRS = 1 << 15

# Trees pass on their debts in chains of up to so many, and each chain has a thread. Shorter ones leave more unpaid.
_CHAIN_TREES = 50
# With more probes a large table gains nothing that can be measured. A wide one has fewer, which take about 32 MB.
_MAX_PROBES = 1 << 16
_MIN_PROBES = 2000
_PROBE_CELLS = 1 << 22
_PROGRESS_FROM = 1_000_000  # rows times trees; fewer are over too soon to need a progress bar

# A forest's shares are multiples of this. Their sums are then exact, and two that differ do so by far more than the
# rounding in calibration, which could otherwise swap them.
_SHARE_GRID = 2.0**-32
# A share of 0 or 1 leaves no room to repay a debt. So where calibration will stretch the votes again, trees aim for
# only this much of each leaf's distance from the overall share. With less, calibration cannot restore a rare class.
_CALIBRATED_REACH = 0.8
_MIN_ROWS_TO_STRETCH = 200  # a smaller table is calibrated weakly, or not at all

_NO_PROBES = Probes(np.empty((0, 0), np.int64), np.empty(0, np.int64), np.empty((0, 0), np.uint8), np.empty(0), 1.0)


def constraints_in(context: TrainingContext) -> Constraints:
    """The constraints of a context that has some."""
    assert context.directions is not None
    return constraints_on(context.coded.features, context.directions)


def constrained_tree(tree: Tree, constraints: Constraints, unit: float = 1.0, by_midpoints: bool = False) -> Tree:
    """A single tree with the nearest values that obey the constraints. `unit` is that of its target.

    It may instead follow the textbook's rule, `by_midpoints`, which constrains more but can be checked by eye.
    """
    packed = pack_trees([tree])
    n_leaves = tree.leaf_count
    allowed = max(_MIN_TREE_PAIRS, _TREE_PAIRS_PER_ROW * int(tree.leaf_stats["rows"].sum()))
    most_pairs = 0 if by_midpoints else min(allowed, n_leaves * n_leaves)
    work = _workspace(constraints, [packed], most_pairs)
    return trees_of(_constrained(packed, Rules(by_midpoints, unit, 0.0), _NO_PROBES, work), tree.width)[0]


def constrained_forest(batches: Sequence[Grown], context: TrainingContext, task: Task) -> list[Grown]:
    """Trees that were grown for a task, each made to obey the constraints. They must come with their `drawn`."""
    constraints = constraints_in(context)
    places, table = _probe_rows(context, task)
    reach = _CALIBRATED_REACH if context.calibrates and context.rows >= _MIN_ROWS_TO_STRETCH else 1.0
    rules = Rules(False, task.params.target_unit, 0.0 if context.target.outcome.classes is None else _SHARE_GRID)
    most_pairs = max(_MIN_FOREST_PAIRS, int(_FOREST_PAIRS_PER_ROW * task.sampler.size))

    def constrain_chain(trees: range) -> list[Grown]:
        pieces = list(_pieces(batches, trees))
        work = _workspace(constraints, [piece.packed for piece in pieces], most_pairs)
        debts = np.zeros(len(places))
        done = []
        for piece in pieces:
            if context.cancelled[0]:
                raise InterruptedError
            leaves = Walker([piece.packed], context.target.outcome.width, context.coded.features).leaves(table, 1)
            probes = Probes(leaves, places, piece.drawn, debts, reach)
            done.append(piece._replace(packed=_constrained(piece.packed, rules, probes, work)))
        return done

    n_trees = sum(len(batch.drawn) for batch in batches)
    doing = "Applying the constraints" if n_trees * task.sampler.size > _PROGRESS_FROM else None
    chains = in_threads(constrain_chain, spans(n_trees, _CHAIN_TREES), context.threads, doing)
    return [piece for chain in chains for piece in chain]


def _probe_rows(context: TrainingContext, task: Task) -> tuple[Array, Table]:
    """A sample of a task's rows: their places among those, and their values."""
    table = context.coded.table
    n_rows = task.sampler.size
    most = min(_MAX_PROBES, max(_MIN_PROBES, _PROBE_CELLS // table.row_size))
    places = np.arange(n_rows)
    if n_rows > most:
        places = np.sort(np.random.default_rng(context.settings.random_state).choice(n_rows, most, replace=False))
    return places, table.excerpt(task.sampler.rows[places] if len(task.sampler.rows) else places)


def _pieces(batches: Sequence[Grown], trees: range) -> Iterator[Grown]:
    """The part of each batch that has any of these trees, which are numbered through all of the batches."""
    first = 0
    for batch in batches:
        start = max(trees.start - first, 0)
        stop = min(trees.stop - first, len(batch.drawn))
        first += len(batch.drawn)
        if start < stop:
            packed = batch.packed._replace(starts=batch.packed.starts[start : stop + 1])
            yield Grown(packed, batch.gains[:0], np.require(batch.drawn[start:stop], requirements="W"))


def _constrained(packed: PackedTrees, rules: Rules, probes: Probes, work: Workspace) -> PackedTrees:
    """New trees from these, whose arrays may have others before and after them."""
    starts = packed.starts - packed.starts[0]
    n_nodes, n_stats, _ = starts[-1].tolist()
    room = PackedTrees(
        nodes=np.empty(n_nodes, NODE),
        leaf_stats=np.empty(2 * n_stats + 1, LEAF_STAT),  # a leaf may gain a class, and one is written to be dropped
        moments=np.empty((n_stats if len(packed.moments) else 0, 2)),
        members=packed.members[packed.starts[0, 2] : packed.starts[-1, 2]],
        starts=starts,
        optima=np.empty((n_nodes if len(packed.optima) else 0, 1), OPTIMUM),
    )
    constrain_trees(packed, rules, probes, work, room)
    n_nodes, n_stats, _ = starts[-1].tolist()
    return room._replace(
        nodes=room.nodes[:n_nodes].copy(),
        leaf_stats=room.leaf_stats[:n_stats].copy(),
        moments=room.moments[:n_stats].copy(),
        optima=room.optima[:n_nodes].copy(),
    )


def _workspace(constraints: Constraints, packs: Sequence[PackedTrees], most_pairs: int) -> Workspace:
    """Room for any one of these trees, with up to so many pairs of leaves."""
    n_nodes = max(int(np.diff(packed.starts[:, 0]).max()) for packed in packs)
    region = regions.whole_region(constraints.n_categories, constraints.n_dense, n_nodes)
    network = Network(
        values=np.empty(n_nodes),
        weights=np.empty(n_nodes),
        vertices=np.empty(n_nodes, VERTEX),
        arcs=np.empty(2 * most_pairs, ARC),
        flows=np.empty(most_pairs),
        members=np.empty(n_nodes + 1, np.int32),
        queue=np.empty(n_nodes + 1, np.int32),
        groups=np.empty(n_nodes, GROUP),
    )
    order = Order(np.empty((most_pairs, 2), np.int32), constraints.directions, region, np.empty(n_nodes, STEP))
    return Workspace(np.empty(n_nodes, SUMMARY), np.empty(n_nodes, np.int64), order, network, np.array([2.0]))
