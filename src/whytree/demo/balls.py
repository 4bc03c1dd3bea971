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
from whytree.model.settings import Settings
from whytree.table.frames import frame_of
from whytree.table.target import read_target
from whytree.teach.steps import steps

COLOURS = np.repeat(["yellow", "blue"] * 3, [1, 4, 4, 4, 6, 1])


def balls() -> tuple[str, Figure]:
    table = {"x": np.arange(len(COLOURS))}
    root = steps(table, COLOURS, levels=1, thresholds="x").nodes[0]
    model = fit(frame_of(table), read_target(COLOURS, True, len(COLOURS)), Settings(), threads=1).model
    best, gains = root.candidates[0], np.array([cut.gain for cut in root.thresholds])
    rows = [[f"  {cut.branches[0].condition}", f"{cut.after:.5f}", f"{cut.gain:.5f}"] for cut in root.thresholds]
    account = [
        f"{len(COLOURS)} balls lie on a line, from x = 0: {' '.join(colour[0].upper() for colour in COLOURS)}\n"
        f"{root.counts[0]} are blue and {root.counts[1]} are yellow, so their entropy is {root.impurity:.5f}.",
        aligned([["  cut", "entropy after", "gain"], *rows]),
        f"{best.branches[0].condition} wins, with a gain of {best.gain:.5f}. "
        "The same search on each side goes on until the leaves are pure:",
        tree_text(model),
    ]
    tree, figure = model.trees[0], new_figure(10, 6.5)
    above, below = figure.subplots(2, 1, sharex=True)
    above.bar(
        np.arange(len(gains)) + 0.5, gains, 0.6, color=[RED if gain == gains.max() else "darkgrey" for gain in gains]
    )
    above.annotate(f"{best.branches[0].condition} gains {best.gain:.3f}", (gains.argmax() + 0.9, gains.max()), va="top")
    above.set(ylabel="gain, in bits", title="The gain of each possible first cut")
    cuts = [(tree.depths[node], c.value) for node, c in tree.walk() if isinstance(c, Threshold) and c.above]
    _draw_levels(below, table["x"], cuts)
    return "\n\n".join(account), figure


def _draw_levels(axes: Axes, x: Array, cuts: list[tuple[int, float]]) -> None:
    levels = range(1, max(depth for depth, _ in cuts) + 1)
    for level in levels:
        axes.scatter(
            x,
            np.full(len(x), level),
            s=230,
            c=np.where(COLOURS == "blue", BLUE, YELLOW),
            edgecolors="black",
            linewidths=0.6,
        )
        for depth, value in cuts:
            if depth <= level:
                axes.vlines(
                    value + 0.5, level - 0.42, level + 0.42, color=RED if depth == level else "grey", linewidth=2.5
                )
    axes.set(
        xticks=x,
        yticks=levels,
        ylim=(levels.stop - 0.4, 0.4),
        xlabel="x",
        ylabel="level",
        title="The cuts, level by level, until every part is pure",
    )
