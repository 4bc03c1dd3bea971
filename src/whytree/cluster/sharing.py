"""Share out a forest's trees, when the coded table fits on a worker. The forest is the local one, bit for bit.

The client runs the local learner, with stand-ins for the table that send its work to the cluster. A value's code is its
rank, so each column is coded by one worker, which then keeps it to turn cuts into thresholds.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers
from whytree.cluster.partitions import Part, PartitionedTable, joined_target
from whytree.errors import WhytreeError
from whytree.features.coding import Coded, encode, with_bins_by_row
from whytree.features.feature import Features
from whytree.kernels import layout
from whytree.kernels.grow.grower import Task
from whytree.kernels.grow.state import Targets
from whytree.kernels.layout import Codes, PackedTrees
from whytree.learn.fitting import Fit, fit_in_context, with_outliers_capped
from whytree.learn.growing import Grower, Grown, TrainingContext, cancellation, targets_of
from whytree.learn.weights import learning_weights
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.splits import PendingThresholds, thresholds_for
from whytree.table.schema import Schema
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.threads import spans

_BLOCKS_PER_THREAD = 4  # of columns to code: more would even out the workers' loads further, but each costs tasks
_BATCHES_PER_THREAD = 2  # under way at once, so that a thread's next trees are queued while its last are sent back


class _RemoteParts(NamedTuple):
    """The partitions that the workers hold."""

    client: Any
    futures: list[Any]  # each of a Part
    starts: list[int]  # the row at which each part starts, and then the number of rows


class _ColumnBlock(NamedTuple):
    """A few columns, which one worker has coded and keeps."""

    columns: range
    coded: Any  # the future of their Coded


@dataclass(frozen=True)
class _RemoteTable(Table):
    """A table whose values are on the workers."""

    values: _RemoteParts

    def by_row(self, rows: range | Array) -> Array:
        """Fetch the values of a few rows, which must be in ascending order."""
        client, parts, starts = self.values
        rows_by_part = np.split(np.asarray(rows), np.searchsorted(rows, starts[1:-1]))
        futures = [
            client.submit(_rows, part, part_rows - start)
            for part, part_rows, start in zip(parts, rows_by_part, starts, strict=False)
        ]
        return np.concatenate(client.gather(futures))


@dataclass(frozen=True, eq=False)
class _RemoteCoded(Coded):
    """A coded table of which the client has only the columns' codings and surveys."""

    column_blocks: Sequence[_ColumnBlock] = ()

    @property
    def holds_values(self) -> bool:
        return False

    def place_thresholds(self, packs: Sequence[PackedTrees], threads: int) -> None:
        """Send each block the cuts on its columns, and write its thresholds into the trees."""
        if not packs:
            return
        client = self.table.values.client
        pending = PendingThresholds(packs)
        futures = [
            client.submit(partial(thresholds_for, pending.cuts_on(block.columns)), block.coded, pure=False)
            for block in self.column_blocks
        ]
        for block, thresholds in zip(self.column_blocks, client.gather(futures), strict=True):
            pending.set_thresholds(block.columns, thresholds)
        pending.write_back()


@dataclass(frozen=True, eq=False)
class _DaskBackend:
    """The learner's `RemoteBackend` on a Dask cluster."""

    parts: _RemoteParts
    codes: Any  # the future of the whole table's Codes
    targets: Any  # the future of its Targets

    def grow(self, task: Task, seeds: Array, gains: bool, drawn: bool) -> Grown:
        nothing = np.empty(0)
        without_targets = task._replace(targets=Targets(nothing, nothing, nothing))  # the workers have them already
        grow = partial(_grow, without_targets, seeds, gains, drawn)
        return self.parts.client.submit(grow, self.codes, self.targets, pure=False).result()

    def out_of_bag(self, walker: Walker, drawn: Array, hard: bool) -> tuple[Array, Array]:
        client, parts, starts = self.parts
        trees = client.submit(partial(copy, walker), pure=False)  # sent once, and not with every task
        futures = []
        for part, (start, stop) in zip(parts, pairwise(starts), strict=True):
            predict = partial(_out_of_bag, _sliced_bits(drawn, start, stop), hard)
            futures.append(client.submit(predict, trees, part, pure=False))
        sums, voters = zip(*client.gather(futures), strict=True)
        return np.concatenate(sums), np.concatenate(voters)


def _sliced_bits(packed: Array, start: int, stop: int) -> Array:
    """Bits `start` to `stop` of each row of packed bits, packed again."""
    first_byte, offset = divmod(start, 8)
    bits = np.unpackbits(packed[:, first_byte : stop // 8 + 1], axis=1, bitorder="little")
    return np.packbits(bits[:, offset : offset + stop - start], axis=1, bitorder="little")


def shared_forest(client: Any, workers: Workers, table: PartitionedTable, settings: Settings) -> Fit:
    """Learn a forest, with every worker growing some of its trees from all of the rows."""
    parts = _RemoteParts(client, client.compute(table.parts), table.starts)
    remote_target = client.submit(joined_target, client.map(attrgetter("target"), parts.futures))
    target = remote_target.result()
    weights = learning_weights(target, settings)
    if weights is not None and not weights.all():
        raise WhytreeError("on a cluster, class_weight cannot be 0; leave those rows out")

    blocks = _coded_blocks(parts, table.schema, workers)
    remote_codes = client.submit(_joined_codes, client.map(attrgetter("codes"), [block.coded for block in blocks]))
    coded = _remote_coded(_RemoteTable(table.schema, table.rows, parts), blocks)

    with cancellation() as cancelled:
        context = TrainingContext(
            coded,
            target,
            weights,
            settings,
            _BATCHES_PER_THREAD * workers.threads,
            cancelled,
            settings.uses_binned_search,
        )
        context = with_outliers_capped(context)
        if context.target is not target:
            remote_target = client.scatter(context.target, hash=False)
        backend = _DaskBackend(parts, remote_codes, client.submit(_kernel_targets, remote_target))
        return fit_in_context(replace(context, remote=backend), scored=False)


def _coded_blocks(parts: _RemoteParts, schema: Schema, workers: Workers) -> list[_ColumnBlock]:
    """Start the workers coding the table, a block of columns each."""
    block_width = math.ceil(len(schema) / (_BLOCKS_PER_THREAD * workers.threads))
    blocks = []
    for columns in spans(len(schema), block_width):
        block_schema = Schema(schema.columns[columns.start : columns.stop])
        values = parts.client.map(partial(_columns, columns), parts.futures)
        blocks.append(_ColumnBlock(columns, parts.client.submit(partial(_encode, block_schema), values, pure=False)))
    return blocks


def _remote_coded(table: _RemoteTable, blocks: list[_ColumnBlock]) -> _RemoteCoded:
    """The client's stand-in for the coded table, with codings that describe the planes of `_joined_codes`."""
    client = table.values.client

    def gathered(attribute: str) -> Array:
        return np.concatenate(client.gather(client.map(attrgetter(attribute), [block.coded for block in blocks])))

    codings = gathered("codes.columns").astype(layout.CODING)
    codings["plane"] = np.arange(len(codings))
    codings["stride"] = len(codings)
    codes = Codes(np.empty((0, 0), np.uint8), codings, np.empty(0, np.uint8))
    return _RemoteCoded(table, Features(table.schema), table, codes, gathered("surveys"), (), column_blocks=blocks)


# The rest runs on the workers.


def _rows(part: Part, rows: Array) -> Array:
    return np.array(part.table.by_row(rows))


def _columns(columns: range, part: Part) -> Array:
    return part.table.by_column(columns)


def _encode(schema: Schema, values_by_part: list[Array]) -> Coded:
    values = np.concatenate(values_by_part, axis=1)
    return encode(Table(schema, values.shape[1], list(values)), 1)


def _joined_codes(blocks: list[Codes]) -> Codes:
    """The whole table's codes. Like each block's, they have every column's first plane, then its second, and so on."""
    depth = 1 + max(int(block.columns["digits"].max()) for block in blocks)
    plane_length = blocks[0].planes.shape[1]
    layers = [block.planes.reshape(-1, len(block.columns), plane_length)[:depth] for block in blocks]
    planes = np.concatenate(layers, axis=1).reshape(-1, plane_length)
    codings = np.concatenate([block.columns for block in blocks])
    return with_bins_by_row(Codes(planes, codings, blocks[0].by_row), 1)


def _kernel_targets(target: Target) -> Targets:
    return targets_of(target)[0]


def _grow(task: Task, seeds: Array, gains: bool, drawn: bool, codes: Codes, targets: Targets) -> Grown:
    task = task._replace(codes=codes._replace(columns=task.codes.columns), targets=targets)
    return Grower(task).grow(task, seeds, gains, drawn)


def _out_of_bag(drawn: Array, hard: bool, walker: Walker, part: Part) -> tuple[Array, Array]:
    return walker.out_of_bag(part.table, drawn, 1, hard)
