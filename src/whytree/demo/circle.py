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

RADIUS = math.sqrt(2 / math.pi)  # the circle covers half of the square
FRESH_POINTS = 20_000  # enough to measure an accuracy to a few tenths of a point
_GREEN_AND_RED = ("#8CD28C", "#B2182B")  # light and dark, so that they differ without colour too


def circle(points: int, trees: int, seed: int, threads: int) -> tuple[str, Figure]:
    """The demo's text and picture, for so many training points and so many trees in the forest."""
    random = np.random.default_rng(seed)
    frame, target = _random_points(random, points)
    fresh_frame, fresh_target = _random_points(random, FRESH_POINTS)
    if target.outcome.width < 2:
        raise WhytreeError(f"all {points} points fell on one side of the circle; ask for more")
    tree = fit(frame, target, Settings(prune=False), threads).model
    forest_settings = replace(FOREST_DEFAULTS, n_estimators=trees, voting="hard", random_state=seed)
    forest = fit(frame, target, forest_settings, threads).model
    tree_accuracy = _accuracy_text(tree, fresh_frame, fresh_target, threads)
    forest_accuracy = _accuracy_text(forest, fresh_frame, fresh_target, threads)

    boxes = counted(tree.trees[0].leaf_count, "box", "boxes")
    text = (
        f"{points:,} random points are red inside a circle and green outside it (--seed {seed} gives them again).\n"
        f"One tree cuts the square into {boxes}, and is right on {tree_accuracy} of {FRESH_POINTS:,} fresh points.\n"
        f"In a forest of {counted(trees, 'tree')} each cuts other boxes, so their vote for red is rounder. "
        f"It is right on {forest_accuracy}."
    )
    models = {
        f"One tree: {tree_accuracy} right": tree,
        f"The share of {counted(trees, 'tree')} that vote red: {forest_accuracy} right": forest,
    }
    table = matched_table(frame, tree.schema, threads)
    figure = regions_figure(models, table, target, (0, 1), threads, _GREEN_AND_RED)
    for axes in figure.axes:
        axes.add_patch(Circle((0, 0), RADIUS, fill=False, linestyle="--", linewidth=0.8))
    return text, figure


def _random_points(random: np.random.Generator, count: int) -> tuple[Frame, Target]:
    """Points spread evenly over the square, and their colours."""
    x, y = random.uniform(-1, 1, (2, count))
    colours = np.where(np.hypot(x, y) < RADIUS, "red", "green")
    return frame_of({"x": x, "y": y}), read_target(colours, True, count)


def _accuracy_text(model: Model, frame: Frame, target: Target, threads: int) -> str:
    probabilities = model.values(matched_table(frame, model.schema, threads), threads)
    is_right = probabilities.argmax(axis=1) == target.values
    return percent(float(np.mean(is_right)), 1)
