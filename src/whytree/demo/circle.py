"""Points inside and outside a circle: one tree draws boxes, and a forest's votes round them off."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from whytree.demo.regions import regions_figure
from whytree.errors import WhytreeError, counted
from whytree.export.text import percent
from whytree.learn.fitting import fit
from whytree.model.model import Model
from whytree.model.settings import FOREST_DEFAULTS, Settings
from whytree.table.frames import Frame, frame_of
from whytree.table.matching import matched_table
from whytree.table.target import Target, read_target

RADIUS, FRESH_POINTS = math.sqrt(2 / math.pi), 20_000  # the circle covers half of the square
_GREEN_AND_RED = ("#8CD28C", "#B2182B")  # light and dark, so that they differ without colour too


def circle(points: int, trees: int, seed: int, threads: int) -> tuple[str, Figure]:
    random = np.random.default_rng(seed)
    (frame, target), (fresh, truth) = _points(random, points), _points(random, FRESH_POINTS)
    if target.outcome.width < 2:
        raise WhytreeError(f"all {points} points fell on one side of the circle; ask for more")
    tree = fit(frame, target, Settings(prune=False), threads).model
    forest = fit(
        frame, target, replace(FOREST_DEFAULTS, n_estimators=trees, voting="hard", random_state=seed), threads
    ).model

    def accuracy(model: Model) -> str:
        values = model.values(matched_table(fresh, model.schema, threads), threads)
        return percent(float(np.mean(values.argmax(axis=1) == truth.values)), 1)

    one, many = accuracy(tree), accuracy(forest)
    boxes = counted(tree.trees[0].leaf_count, "box", "boxes")
    account = (
        f"{points:,} random points are red inside a circle and green outside it (--seed {seed} gives them again).\n"
        f"One tree cuts the square into {boxes}, and is right on {one} of {FRESH_POINTS:,} fresh points.\n"
        f"In a forest of {counted(trees, 'tree')} each cuts other boxes, so their vote for red is rounder. "
        f"It is right on {many}."
    )
    models = {
        f"One tree: {one} right": tree,
        f"The share of {counted(trees, 'tree')} that vote red: {many} right": forest,
    }
    figure = regions_figure(models, matched_table(frame, tree.schema, threads), target, (0, 1), threads, _GREEN_AND_RED)
    for axes in figure.axes:
        axes.add_patch(Circle((0, 0), RADIUS, fill=False, linestyle="--", linewidth=0.8))
    return account, figure


def _points(random: np.random.Generator, count: int) -> tuple[Frame, Target]:
    x, y = random.uniform(-1, 1, (2, count))
    return frame_of({"x": x, "y": y}), read_target(np.where(np.hypot(x, y) < RADIUS, "red", "green"), True, count)
