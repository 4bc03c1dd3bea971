"""Twenty balls on a line: how a threshold is chosen, and how a tree goes on until its leaves are pure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whytree.arrays import Array
from whytree.demo.pictures import new_figure
from whytree.export.colours import BLUE, RED, YELLOW
from whytree.export.columns import aligned
from whytree.export.text import tree_text
from whytree.learn.fitting import fit
from whytree.model.conditions import Threshold
from whytree.model.model import Model
from whytree.model.settings import Settings
from whytree.model.tree import Tree
from whytree.table.frames import frame_of
from whytree.table.target import read_target
from whytree.teach.steps import steps
from whytree.teach.worked import Step

COLOURS = np.repeat(["yellow", "blue"] * 3, [1, 4, 4, 4, 6, 1])  # from x = 0


def balls() -> tuple[str, Figure]:
    """The demo's text and picture."""
    table = {"x": np.arange(len(COLOURS))}
    root = steps(table, COLOURS, levels=1, thresholds="x").nodes[0]
    model = fit(frame_of(table), read_target(COLOURS, True, len(COLOURS)), Settings(), threads=1).model
    figure = new_figure(10, 6.5)
    above, below = figure.subplots(2, 1, sharex=True)
    _draw_gains(above, root)
    _draw_levels(below, table["x"], model.trees[0])
    return _text(root, model), figure


def _text(root: Step, model: Model) -> str:
    initials = " ".join(colour[0].upper() for colour in COLOURS)
    n_blue, n_yellow = root.counts
    best = root.candidates[0]
    rows = [[f"  {cut.branches[0].condition}", f"{cut.after:.5f}", f"{cut.gain:.5f}"] for cut in root.thresholds]
    paragraphs = [
        f"{len(COLOURS)} balls lie on a line, from x = 0: {initials}\n"
        f"{n_blue} are blue and {n_yellow} are yellow, so their entropy is {root.impurity:.5f}.",
        aligned([["  cut", "entropy after", "gain"], *rows]),
        f"{best.branches[0].condition} wins, with a gain of {best.gain:.5f}. "
        "The same search on each side goes on until the leaves are pure:",
        tree_text(model),
    ]
    return "\n\n".join(paragraphs)


def _draw_gains(axes: Axes, root: Step) -> None:
    """Draw a bar for each cut of the root, between the two balls that it separates."""
    best = root.candidates[0]
    gains = np.array([cut.gain for cut in root.thresholds])
    colours = [RED if gain == gains.max() else "darkgrey" for gain in gains]
    axes.bar(np.arange(len(gains)) + 0.5, gains, width=0.6, color=colours)
    beside_best_bar = (gains.argmax() + 0.9, gains.max())
    axes.annotate(f"{best.branches[0].condition} gains {best.gain:.3f}", beside_best_bar, va="top")
    axes.set(ylabel="gain, in bits", title="The gain of each possible first cut")


def _draw_levels(axes: Axes, x: Array, tree: Tree) -> None:
    """Draw the balls once for each level, with that level's cuts in red and the earlier ones in grey."""
    cuts = [
        (tree.depths[node], condition.value)
        for node, condition in tree.walk()
        if isinstance(condition, Threshold) and condition.above
    ]
    levels = range(1, max(depth for depth, _ in cuts) + 1)
    ball_colours = np.where(COLOURS == "blue", BLUE, YELLOW)
    for level in levels:
        axes.scatter(x, np.full(len(x), level), s=230, c=ball_colours, edgecolors="black", linewidths=0.6)
        for depth, threshold in cuts:
            if depth <= level:
                colour = RED if depth == level else "grey"
                axes.vlines(threshold + 0.5, level - 0.42, level + 0.42, color=colour, linewidth=2.5)
    axes.set(
        xticks=x,
        yticks=levels,
        ylim=(levels.stop - 0.4, 0.4),  # the first level is at the top
        xlabel="x",
        ylabel="level",
        title="The cuts, level by level, until every part is pure",
    )
