"""Entropy by counting orderings, against Shannon's, for every mix of two kinds of object."""

import math

import numpy as np
from matplotlib.figure import Figure

from whytree.arrays import Array
from whytree.demo.pictures import new_figure
from whytree.export.colours import BLUE, RED
from whytree.export.columns import aligned
from whytree.impurity import combinatorial_entropy, entropy

OBJECTS = 100  # few enough that the two measures can be seen to differ


def orderings() -> tuple[str, Figure]:
    """The demo's text and picture."""
    mixes = [[n_first, OBJECTS - n_first] for n_first in range(OBJECTS + 1)]
    combinatorial = np.array([combinatorial_entropy(mix) for mix in mixes])
    shannon = np.array([entropy(mix) for mix in mixes])
    return _text(combinatorial, shannon), _figure(combinatorial, shannon)


def _text(combinatorial: Array, shannon: Array) -> str:
    """The demo's text. Both entropies are by the number of objects of the first kind."""
    rows = [
        [f"  {n} + {OBJECTS - n}", f"{math.comb(OBJECTS, n):.4g}", f"{combinatorial[n]:.5f}", f"{shannon[n]:.5f}"]
        for n in (0, 1, 5, 10, 25, 50)
    ]
    even_mixes = ", ".join(
        f"{combinatorial_entropy([n // 2, n // 2]):.5f} for {n:,}" for n in (OBJECTS, 10_000, 1_000_000)
    )
    paragraphs = [
        f"N = {OBJECTS} objects of two kinds can be put in W = N!/(N1!·N2!) orders. "
        "Naming one order takes log2(W) bits, or log2(W)/N for each object. That is the combinatorial entropy.",
        aligned([["  mix", "orders", "combinatorial", "Shannon"], *rows]),
        f"Over every mix it is at most {(shannon - combinatorial).max():.5f} bits below Shannon's entropy, its limit. "
        f"An even mix gives {even_mixes} objects.",
    ]
    return "\n\n".join(paragraphs)


def _figure(combinatorial: Array, shannon: Array) -> Figure:
    figure = new_figure(8, 5)
    axes = figure.subplots()
    n_first = range(OBJECTS + 1)
    axes.plot(n_first, shannon, color=BLUE, label="Shannon: −Σ p·log2(p)")
    axes.plot(n_first, combinatorial, ".", color=RED, label="combinatorial: log2(W)/N")
    axes.set(
        xlabel=f"objects of the first kind, out of {OBJECTS}",
        ylabel="bits for each object",
        title="Two measures of disorder",
    )
    axes.legend(frameon=False, loc="lower center")
    axes.grid(alpha=0.25)
    return figure
