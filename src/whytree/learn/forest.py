"""Learn a forest: choose its settings, grow it, and calibrate its votes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import grow_batches, on_panel, validation_sample
from whytree.learn.calibrating import calibration_for
from whytree.learn.growing import TrainingContext, seeds_for, task_for
from whytree.learn.tuning import can_tune, textbook, tuned
from whytree.memory import need_memory
from whytree.model.calibration import Calibration
from whytree.threads import spans

# Small trees are grown several to a call, up to this many rows in all; and a thread takes several calls, if it has
# this many rows to grow, so that none is left waiting for another.
_MOST_ROWS, _SHARED_FROM = 100_000, 1 << 16
_PANEL_ROWS, _PANEL_CELLS = 5000, 1 << 21


@dataclass(frozen=True, eq=False)
class Forest:
    packs: tuple[PackedTrees, ...]
    drawn: Array  # by tree, a bit for each row that it drew, if out-of-bag predictions are needed
    chosen: dict[str, int | float | str]
    calibration: Calibration | None


def learn_forest(context: TrainingContext) -> Forest:
    settings, width = context.settings, context.target.outcome.width
    need_memory(settings.n_estimators * 200, counted(settings.n_estimators, "tree"), "ask for fewer")
    tune, calibrate = can_tune(context), context.calibrates
    size = min(_PANEL_ROWS, max(500, _PANEL_CELLS // max(width, len(context.coded.table.schema))))
    panel = validation_sample(context, size) if tune or calibrate else None
    chosen, grown = tuned(context, panel) if panel and tune else (textbook(context), [])
    task = task_for(context.using(**chosen._asdict()), until_pure=False)
    seeds = seeds_for(settings, settings.n_estimators)[sum(len(part.packed.starts) - 1 for part in grown) :]
    rounds = min(5, 1 + context.rows * len(seeds) // (context.threads * _SHARED_FROM))
    batch = min(_MOST_ROWS // context.rows, -(-len(seeds) // (rounds * context.threads)))
    batches = [(task, seeds[part.start : part.stop]) for part in spans(len(seeds), batch)]
    grown += grow_batches(
        context, batches, "Growing trees", settings.oob_score or calibrate, to_keep=settings.n_estimators
    )
    packs, drawn = tuple(part.packed for part in grown), np.concatenate([part.drawn for part in grown])
    calibration = None
    if panel and calibrate:
        sums, voters = on_panel(context, packs, panel, drawn, panel.rows, context.threads)
        voted = voters > 0
        calibration = calibration_for(sums[voted] / voters[voted, None], panel.truth[voted], panel.weights[voted])
    return Forest(packs, drawn, chosen._asdict(), calibration)


def scoring_twin(context: TrainingContext, chosen: Mapping[str, int | float | str]) -> Forest:
    """The same forest, but its samples take each row with its copies, so that out-of-bag rows are truly new."""
    twin = context.using(**chosen, bootstrap=True, oob_score=True)
    return learn_forest(replace(twin, target=replace(context.target, groups=context.target.together)))
