"""Share out a forest's trees, when the coded table fits on a worker. The forest is the local one, bit for bit.

The client runs the local learner, with stand-ins for the table that send its work to the cluster.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.cluster.connecting import Workers
from whytree.cluster.partitions import PartitionedTable
from whytree.cluster.parts import Part, joined_target
from whytree.cluster.remote import RemoteCoded, RemoteParts, remote_coded
from whytree.errors import WhytreeError, noted
from whytree.features.coding import Coded
from whytree.kernels.grow.grower import Task
from whytree.kernels.grow.state import Targets
from whytree.kernels.layout import Codes, SparseCodes
from whytree.learn.context import Grown, TrainingContext, cancellation
from whytree.learn.fitting import Fit, fit_in_context, with_outliers_capped
from whytree.learn.growing import Grower, targets_of
from whytree.learn.timeline import Timeline, time_column
from whytree.learn.validation import Validation
from whytree.learn.weights import learning_weights
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.table.table import Table
from whytree.table.target import Target

Prepare: TypeAlias = Callable[[TrainingContext], TrainingContext]  # as in `learn.fitting.fit`

_BATCHES_PER_THREAD = 2  # under way at once, so that a thread's next trees are queued while its last are sent back


@dataclass(frozen=True, eq=False)
class _DaskBackend:
    """The learner's `RemoteBackend` on a Dask cluster."""

    parts: RemoteParts
    codes: Any  # the future of the whole table's Codes
    sparse: Any  # the future of its SparseCodes, if it has words
    targets: Any  # the future of its Targets

    def grow(self, task: Task, seeds: Array, gains: bool, drawn: bool) -> Grown:
        nothing = np.empty(0)
        without_targets = task._replace(targets=Targets(nothing, nothing, nothing))  # the workers have them already
        grow = partial(_grow, (without_targets, seeds, gains, drawn))
        return self.parts.client.submit(grow, self.codes, self.sparse, self.targets, pure=False).result()

    def out_of_bag(self, walker: Walker, drawn: Array, hard: bool) -> tuple[Array, Array]:
        client, parts, starts = self.parts
        trees = client.submit(partial(copy, walker), pure=False)  # sent once, and not with every task
        futures = []
        for part, (start, stop) in zip(parts, pairwise(starts), strict=True):
            predict = partial(_out_of_bag, _sliced_bits(drawn, start, stop), hard)
            futures.append(client.submit(predict, trees, part, pure=False))
        sums, voters = zip(*client.gather(futures), strict=True)
        return np.concatenate(sums), np.concatenate(voters)

    def learning(self, target: Target) -> "_DaskBackend":
        client = self.parts.client
        return replace(self, targets=client.submit(_kernel_targets, client.scatter(target, hash=False)))


def _sliced_bits(packed: Array, start: int, stop: int) -> Array:
    """Bits `start` to `stop` of each row of packed bits, packed again."""
    first_byte, offset = divmod(start, 8)
    bits = np.unpackbits(packed[:, first_byte : stop // 8 + 1], axis=1, bitorder="little")
    return np.packbits(bits[:, offset : offset + stop - start], axis=1, bitorder="little")


def shared_forest(client: Any, workers: Workers, table: PartitionedTable, settings: Settings, prepare: Prepare) -> Fit:
    """Learn a forest, with every worker growing some of its trees from all of the rows."""
    parts = RemoteParts(client, client.compute(table.parts), table.starts)
    remote_target = client.submit(joined_target, client.map(attrgetter("target"), parts.futures))
    target = remote_target.result()
    weights = learning_weights(target, settings)
    if weights is not None and not weights.all():
        raise WhytreeError("on a cluster, class_weight cannot be 0; leave those rows out")
    coded = remote_coded(parts, table.schema, workers.threads)
    found = _prepared_on_worker(coded, remote_target, settings, prepare)
    target = replace(target, groups=found.groups, rows_per_case=found.rows_per_case)

    with cancellation() as cancelled:
        context = TrainingContext(
            coded,
            target,
            weights,
            settings,
            _BATCHES_PER_THREAD * workers.threads,
            cancelled,
            settings.uses_binned_search,
            found.timeline,
            found.later,
        )
        context = with_outliers_capped(context)
        if context.target is not target:
            remote_target = client.scatter(context.target, hash=False)
        targets = client.submit(_kernel_targets, remote_target)
        backend = _DaskBackend(parts, coded.whole_codes, coded.whole_sparse, targets)
        return fit_in_context(replace(context, remote=backend), scored=False)


class _Findings(NamedTuple):
    """What preparing a context adds to it."""

    groups: Array | None
    rows_per_case: float
    timeline: Timeline | None
    later: Validation | None


def _prepared_on_worker(coded: RemoteCoded, target: Any, settings: Settings, prepare: Prepare) -> _Findings:
    """Run `prepare` where the codes are. Its notes are given here."""
    parts = coded.table.values
    columns = {place: parts.columns([place]) for place in _columns_to_check(coded, settings)}
    outline = Table(coded.table.schema, coded.table.rows, None)
    without_values = Coded(outline, coded.features, outline, coded.codes, coded.surveys, ())
    whole = parts.client.submit(
        partial(_with_values, without_values), coded.whole_codes, coded.prose, columns, pure=False
    )
    future = parts.client.submit(partial(noted, _findings, prepare, settings), whole, target, pure=False)
    found: _Findings = future.result().told()
    return found


def _columns_to_check(coded: Coded, settings: Settings) -> list[int]:
    """The columns whose codes do not say enough: those that could tell the time, or could be the rows' numbers."""
    schema = coded.table.schema
    time = None if settings.time is None or settings.time == "auto" else time_column(schema, settings.time)
    may_number_rows = coded.surveys["whole"] & (coded.surveys["levels"] == coded.table.rows)
    return [
        place
        for place, column in enumerate(schema.columns)
        if column.is_date or place == time or may_number_rows[place]
    ]


# The rest runs on the workers.


def _with_values(outline: Coded, codes: Codes, prose: Coded | None, columns: dict[int, Table]) -> Coded:
    """The coded table with its codes and its texts. Of its other columns, it has the values of only these."""
    schema = outline.table.schema
    found = {place: (schema[place], table.column(0)) for place, table in columns.items()}
    if prose is not None:
        for number, place in enumerate(schema.text_columns):
            found[place] = prose.table.schema[number], prose.table.column(number)
    described, values = zip(*(found.get(place, (schema[place], None)) for place in range(len(schema))), strict=True)
    table = Table(replace(schema, columns=described), outline.table.rows, list(values))
    codes = codes._replace(columns=outline.codes.columns)
    return replace(outline, table=table, codes=codes, sparse=None if prose is None else prose.sparse)


def _findings(prepare: Prepare, settings: Settings, coded: Coded, target: Target) -> _Findings:
    weights = learning_weights(target, settings)
    with cancellation() as cancelled:
        context = prepare(TrainingContext(coded, target, weights, settings, 1, cancelled, settings.uses_binned_search))
    return _Findings(context.target.groups, context.target.rows_per_case, context.timeline, context.later)


def _kernel_targets(target: Target) -> Targets:
    return targets_of(target)[0]


def _grow(request: tuple[Task, Array, bool, bool], codes: Codes, sparse: SparseCodes | None, targets: Targets) -> Grown:
    """`Grower.grow`, given the arguments in the `request` and all that was left out of its task."""
    task, seeds, gains, drawn = request
    task = task._replace(codes=codes._replace(columns=task.codes.columns), sparse=sparse, targets=targets)
    return Grower(task).grow(task, seeds, gains, drawn)


def _out_of_bag(drawn: Array, hard: bool, walker: Walker, part: Part) -> tuple[Array, Array]:
    return walker.out_of_bag(part.table, drawn, 1, hard)
