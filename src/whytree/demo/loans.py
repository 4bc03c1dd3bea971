"""Which question tells more about whether a loan is written off: the borrower's balance, or their residence?"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whytree.demo.pictures import new_figure
from whytree.export.colours import BLUE, RED
from whytree.teach.steps import steps
from whytree.teach.worked import Candidate, Step


def loans_table() -> dict[str, list[object]]:
    """30 made-up borrowers, in order of balance, with the counts of a well-known classroom example."""
    # Of the 13 balances under 50,000, 12 are written off. Of the 17 over it, 4 are.
    balances = [*np.linspace(3_000, 48_300, 13).round(-2), *np.linspace(52_100, 180_000, 17).round(-2)]
    written_off = [place != 6 for place in range(13)] + [place % 4 == 3 for place in range(17)]
    residences_by_outcome = {
        True: iter(["Own", "Other", "Own", "Rent"] * 3 + ["Other", "Own", "Other", "Rent"]),
        False: iter(["Rent", "Other"] * 3 + ["Own", "Other"] + ["Rent", "Other"] * 3),
    }
    return {
        "Balance": list(balances),
        "Residence": [next(residences_by_outcome[off]) for off in written_off],
        "Loan": ["written off" if off else "repaid" for off in written_off],
    }


def loans() -> tuple[str, Figure]:
    """The demo's text and picture."""
    table = loans_table()
    outcomes = table.pop("Loan")
    worked = steps(table, outcomes, "entropy", multiway=True, levels=1)
    root = worked.nodes[0]
    gini_root = steps(table, outcomes, "gini", multiway=True, levels=1).nodes[0]
    ginis = " and ".join(f"{candidate.column} leaves {candidate.after:.5f}" for candidate in gini_root.candidates)
    paragraphs = [
        f"{sum(root.counts)} people took loans, and {root.counts[1]} of the loans were written off. "
        "Which tells more about that: a borrower's balance, or their residence?",
        worked.node_text(0),
        f"By Gini impurity, from {gini_root.impurity:.5f}: {ginis}, so {gini_root.winner} wins again.",
    ]
    figure = new_figure(12, 5)
    for axes, candidate in zip(figure.subplots(1, 2), root.candidates, strict=True):
        _draw_split(axes, root, candidate)
    one_marker_a_class = figure.axes[0].collections[:2]
    figure.legend(one_marker_a_class, worked.classes, loc="outside lower center", ncols=2, frameon=False)
    return "\n\n".join(paragraphs), figure


def _draw_split(axes: Axes, root: Step, candidate: Candidate) -> None:
    """Draw all the borrowers, with an arrow down to each branch of one split."""
    _draw_people(axes, 0, 9, root.counts, per_row=10)
    axes.text(0, 5.9, f"entropy {root.impurity:.5f}", ha="center")
    for x, branch in zip(np.linspace(-7.5, 7.5, len(candidate.branches)), candidate.branches, strict=True):
        axes.annotate("", (x, 4), (0, 5.6), arrowprops={"arrowstyle": "->", "color": "grey"})
        axes.text(x, 3.2, branch.condition, ha="center", weight="bold")
        _draw_people(axes, x, 2.2, branch.counts, per_row=6)
        caption = f"{branch.counts[1]} of {sum(branch.counts)} written off\nentropy {branch.impurity:.5f}"
        axes.text(x, -1, caption, ha="center", va="top")
    verdict = ", and wins" if candidate.column == root.winner else ""
    axes.set(
        xlim=(-12, 12),
        ylim=(-3, 10),
        title=f"{candidate.column} leaves {candidate.after:.5f}: it gains {candidate.gain:.5f}{verdict}",
    )
    axes.axis("off")


def _draw_people(axes: Axes, x: float, top: float, counts: tuple[int, ...], per_row: int) -> None:
    """Draw a marker for each borrower, in rows centred on `x`. Those who were written off come first."""
    rows, places = np.divmod(np.arange(sum(counts)), per_row)
    xs = x + places - (per_row - 1) / 2
    ys = top - rows
    written_off = slice(counts[1])
    repaid = slice(counts[1], None)
    axes.scatter(xs[repaid], ys[repaid], s=130, color=BLUE, marker="o", linewidths=0)
    axes.scatter(xs[written_off], ys[written_off], s=130, color=RED, marker="X", linewidths=0)
