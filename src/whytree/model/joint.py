"""A model of several targets, whose trees have one set of splits and an answer for each target in every leaf."""

from dataclasses import replace

import numpy as np

from whytree.errors import WhytreeError, counted, did_you_mean, quoted
from whytree.model.model import Model
from whytree.model.scores import Score
from whytree.model.tree import pack_trees, trees_of
from whytree.table.schema import LabelIndex


def target_place(model: Model, target: object) -> int:
    """The place of the target that a user gives by its name or its place."""
    names = [str(part.name) for part in model.outcome.parts or [model.outcome] if part.name is not None]
    place = LabelIndex(names).find(target)
    if place >= 0:
        return place
    if isinstance(target, int | np.integer) and 0 <= target < model.outcome.n_targets:
        return int(target)
    hint = did_you_mean(str(target), names) or f"; it has {counted(model.outcome.n_targets, 'target')}, counted from 0"
    raise WhytreeError(f"the model has no target {quoted(target)}{hint}")


def model_for_target(model: Model, place: int) -> Model:
    """An ordinary model with the same splits, which gives the same answers for one of the targets."""
    outcome = model.outcome
    if not outcome.parts:
        return model
    span = outcome.spans[place]
    trees = [tree.for_target(place, span) for packed in model.packs for tree in trees_of(packed, outcome.width)]
    settings = model.settings
    if isinstance(settings.class_weight, list | tuple):
        settings = replace(settings, class_weight=settings.class_weight[place])
    return replace(
        model,
        outcome=outcome.parts[place],
        packs=(pack_trees(trees),),
        settings=settings,
        score=_part_of(model.score, place),
        other_score=_part_of(model.other_score, place),
        calibration=model.calibrations[place] if model.calibrations else None,
        calibrations=(),
    )


def _part_of(score: Score | None, place: int) -> Score | None:
    return score and replace(score.parts[place], time=score.time)
