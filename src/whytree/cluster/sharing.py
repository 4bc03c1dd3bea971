"""Share out a forest's trees, when the coded table fits on a worker. The forest is the local one, bit for bit.

A value's code is its rank, so each column is coded by one worker, which then keeps it to turn cuts into thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers
from whytree.cluster.partitions import Part, Partitions, joined_target
from whytree.errors import WhytreeError
from whytree.kernels import layout
from whytree.kernels.grow.grower import Task
from whytree.kernels.grow.state import Targets
from whytree.kernels.layout import Codes, PackedTrees
from whytree.learn.fitting import Fit, fit_in_context, with_wild_numbers_capped
from whytree.learn.growing import Grower, Grown, TrainingContext, cancellation, targets_of
from whytree.learn.weights import learning_weights
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.splits import PendingThresholds, thresholds_for
from whytree.table.coding import Coded, encode, with_bins_by_row
from whytree.table.schema import Schema
from whytree.table.table import Table
from whytree.threads import spans

_BLOCKS_A_THREAD = 4


class _Spread(NamedTuple):
    client: Any
    parts: list[Any]  # futures
    starts: list[int]  # the row at which each part starts, and then the number of rows


@dataclass(frozen=True)
class _SpreadTable(Table):
    values: _Spread

    def by_row(self, rows: range | Array) -> Array:
        """For a few ascending rows."""
        client, parts, starts = self.values
        shares = np.split(np.asarray(rows), np.searchsorted(rows, starts[1:-1]))
        asked = [
            client.submit(_rows, part, own - start) for part, own, start in zip(parts, shares, starts, strict=False)
        ]
        return np.concatenate(client.gather(asked))


def _rows(part: Part, rows: Array) -> Array:
    return np.array(part.table.by_row(rows))


@dataclass(frozen=True, eq=False)
class _SpreadCoded(Coded):
    owners: Sequence[tuple[range, Any]] = ()  # a few columns, and the future of their Coded

    @property
    def holds_values(self) -> bool:
        return False

    def place_thresholds(self, packs: Sequence[PackedTrees], threads: int) -> None:
        if not packs:
            return
        client = self.table.values.client
        pending = PendingThresholds(packs)
        futures = [
            client.submit(partial(thresholds_for, pending.cuts_on(columns)), owner, pure=False)
            for columns, owner in self.owners
        ]
        for (columns, _), thresholds in zip(self.owners, client.gather(futures), strict=True):
            pending.set_thresholds(columns, thresholds)
        pending.write_back()


@dataclass(frozen=True, eq=False)
class _DaskBackend:
    table: _SpreadTable
    codes: Any
    targets: Any

    def grow(self, task: Task, seeds: Array, gains: bool, drawn: bool) -> Grown:
        light = task._replace(targets=Targets(*[np.empty(0)] * 3))
        return self.table.values.client.submit(
            partial(_grow, light, seeds, gains, drawn), self.codes, self.targets, pure=False
        ).result()

    def out_of_bag(self, packs: Sequence[PackedTrees], width: int, drawn: Array, hard: bool) -> tuple[Array, Array]:
        client, parts, starts = self.table.values
        trees, asked = client.submit(partial(tuple, packs), pure=False), []
        for part, start, stop in zip(parts, starts, starts[1:], strict=False):
            bits = np.unpackbits(drawn[:, start // 8 : stop // 8 + 1], axis=1, bitorder="little")[:, start % 8 :]
            own = np.packbits(bits[:, : stop - start], axis=1, bitorder="little")
            asked.append(client.submit(partial(_out_of_bag, width, own, hard), trees, part, pure=False))
        sums, voters = zip(*client.gather(asked), strict=True)
        return np.concatenate(sums), np.concatenate(voters)


def _grow(task: Task, seeds: Array, gains: bool, drawn: bool, codes: Codes, targets: Targets) -> Grown:
    task = task._replace(codes=codes._replace(columns=task.codes.columns), targets=targets)
    return Grower(task).grow(task, seeds, gains, drawn)


def _out_of_bag(width: int, drawn: Array, hard: bool, packs: Sequence[PackedTrees], part: Part) -> tuple[Array, Array]:
    return Walker(packs, width).out_of_bag(part.table, drawn, 1, hard)


def shared_forest(client: Any, workers: Workers, table: Partitions, settings: Settings) -> Fit:
    parts, width = client.compute(table.parts), len(table.schema)
    spread = _SpreadTable(table.schema, table.rows, _Spread(client, parts, np.cumsum([0, *table.sizes]).tolist()))
    target = client.submit(joined_target, client.map(attrgetter("target"), parts))
    answers, owners = target.result(), []
    weights = learning_weights(answers, settings)
    if weights is not None and not weights.all():
        raise WhytreeError("on a cluster, class_weight cannot be 0; leave those rows out")
    for columns in spans(width, -(-width // (_BLOCKS_A_THREAD * workers.threads))):
        schema = Schema(table.schema.columns[columns.start : columns.stop])
        owners.append(
            (columns, client.submit(partial(_coded, schema), client.map(partial(_columns, columns), parts), pure=False))
        )
    futures = [owner for _, owner in owners]
    codes = client.submit(_assembled, client.map(attrgetter("codes"), futures))
    codings, surveys = (
        np.concatenate(client.gather(client.map(attrgetter(name), futures))) for name in ("codes.columns", "surveys")
    )
    codings = codings.astype(layout.CODING)
    codings["plane"], codings["stride"] = np.arange(width), width
    coded = _SpreadCoded(spread, Codes(np.empty((0, 0), np.uint8), codings, np.empty(0, np.uint8)), surveys, (), owners)
    with cancellation() as cancelled:  # with twice the threads, each worker's next trees wait while its last are sent
        context = with_wild_numbers_capped(
            TrainingContext(coded, answers, weights, settings, 2 * workers.threads, cancelled)
        )
        target = target if context.target is answers else client.scatter(context.target, hash=False)
        targets = client.submit(lambda own: targets_of(own)[0], target)
        return fit_in_context(replace(context, remote=_DaskBackend(spread, codes, targets)), scored=False)


def _columns(columns: range, part: Part) -> Array:
    return part.table.by_column(columns)


def _coded(schema: Schema, blocks: list[Array]) -> Coded:
    values = np.concatenate(blocks, axis=1)
    return encode(Table(schema, values.shape[1], list(values)), 1)


def _assembled(blocks: list[Codes]) -> Codes:
    """Each block has its columns' first planes, then their second, and so on."""
    depth = 1 + max(int(own.columns["digits"].max()) for own in blocks)
    layers = [own.planes.reshape(-1, len(own.columns), own.planes.shape[1])[:depth] for own in blocks]
    planes = np.concatenate(layers, axis=1).reshape(-1, layers[0].shape[2])
    return with_bins_by_row(Codes(planes, np.concatenate([own.columns for own in blocks]), blocks[0].by_row), 1)
