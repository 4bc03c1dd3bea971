"""Decide when the pool is grown. Small trees wait with only their tops written, so that they fill batches together."""

from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.references import reference
from whytree.kernels.grow.recording import GrowingTree, Room, Sizes, set_next_start, tree_in
from whytree.kernels.grow.small.grafting import graft
from whytree.kernels.grow.small.pool import empty, grow_pool, has_room_for
from whytree.kernels.grow.small.state import SPARE_ROWS, Pool, SmallBuffers
from whytree.kernels.grow.state import GrowerContext


@inlined
def finish_pool(sizes: Sizes, tree: GrowingTree, context: GrowerContext, buffers: SmallBuffers) -> Sizes:
    """Grow and write the subtrees of a tree that has filled the pool by itself. Returns its new sizes, or FAILED."""
    grow_pool(context, buffers)
    sizes = graft(plain(0), buffers.pool.n_rows[0], sizes, tree, context, buffers.pool)
    empty(buffers.pool)
    return sizes


@inlined
def join_waiting(place: int, number: int, sizes: Sizes, tree: GrowingTree, room: Room, pool: Pool) -> None:
    """Note a tree whose top is grown, at this place among those that wait. It keeps room for a leaf for each row."""
    waiting = pool.trees[at(place)]
    waiting.first_node = room.packed.starts[number, 0]
    waiting.first_leaf_stat = room.packed.starts[number, 1]
    waiting.n_nodes = sizes.n_nodes
    waiting.n_leaf_stats = sizes.n_leaf_stats
    waiting.n_members = sizes.n_members
    waiting.weight = tree.weight
    waiting.last_sample = pool.n_rows[0]
    set_next_start(room.packed.starts, number, Sizes(2 * tree.n_rows, tree.n_rows, sizes.n_members))


@inlined
def can_wait(n_waiting: int, most_rows: int, pool: Pool) -> bool:
    """Whether another tree, of at most so many rows, is sure to fit in the pool."""
    return n_waiting < len(pool.trees) and has_room_for(most_rows + SPARE_ROWS, pool)


@called
def finish_waiting(first: int, stop: int, room: Room, context: GrowerContext, buffers: SmallBuffers) -> bool:
    """Grow the pool, and finish the trees that wait, which have these numbers. False if `members` ran out of room."""
    pool = buffers.pool
    starts = room.packed.starts
    grow_pool(context, buffers)
    first_sample = plain(0)
    for number in range(first, stop):
        waiting = pool.trees[number - first]
        sizes = Sizes(waiting.n_nodes, waiting.n_leaf_stats, waiting.n_members)
        unused = plain(0)  # in writing nodes
        tree = tree_in(room, number, seed=unused, n_rows=unused, weight=waiting.weight, min_leaf_weight=unused)
        _close_gap(tree, waiting.first_node - starts[number, 0], waiting.first_leaf_stat - starts[number, 1], sizes)
        sizes = graft(first_sample, waiting.last_sample, sizes, reference(tree), context, pool)
        if not sizes.n_nodes:
            return False
        set_next_start(starts, number, sizes)
        first_sample = waiting.last_sample
    empty(pool)
    return True


@inlined
def _close_gap(tree: GrowingTree, node_gap: int, leaf_stat_gap: int, sizes: Sizes) -> None:
    """Move the top of a tree down into the room that the trees before it turned out not to need."""
    for i in range(sizes.n_nodes if node_gap else 0):
        tree.nodes[i] = tree.nodes[at(i + node_gap)]
        if len(tree.gains):
            tree.gains[i] = tree.gains[at(i + node_gap)]
    for i in range(sizes.n_leaf_stats if leaf_stat_gap else 0):
        tree.leaf_stats[i] = tree.leaf_stats[at(i + leaf_stat_gap)]
        if len(tree.moments):
            tree.moments[i, 0] = tree.moments[at(i + leaf_stat_gap), 0]
            tree.moments[i, 1] = tree.moments[at(i + leaf_stat_gap), 1]
