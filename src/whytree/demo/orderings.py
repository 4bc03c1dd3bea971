"""Entropy by counting orderings, against Shannon's, for every mix of two kinds of object."""

import math

import numpy as np
from matplotlib.figure import Figure

from whytree.demo.pictures import new_figure
from whytree.export.colours import BLUE, RED
from whytree.export.columns import aligned
from whytree.impurity import combinatorial_entropy, entropy

OBJECTS = 100


def orderings() -> tuple[str, Figure]:
    firsts = range(OBJECTS + 1)
    counted, shannon = (
        np.array([measure([n, OBJECTS - n]) for n in firsts]) for measure in (combinatorial_entropy, entropy)
    )
    rows = [
        [f"  {n} + {OBJECTS - n}", f"{math.comb(OBJECTS, n):.4g}", f"{counted[n]:.5f}", f"{shannon[n]:.5f}"]
        for n in (0, 1, 5, 10, 25, 50)
    ]
    larger = ", ".join(f"{combinatorial_entropy([n // 2] * 2):.5f} for {n:,}" for n in (OBJECTS, 10_000, 1_000_000))
    account = [
        f"N = {OBJECTS} objects of two kinds can be put in W = N!/(N1!·N2!) orders. "
        "Naming one order takes log2(W) bits, or log2(W)/N for each object. That is the combinatorial entropy.",
        aligned([["  mix", "orders", "combinatorial", "Shannon"], *rows]),
        f"Over every mix it is at most {(shannon - counted).max():.5f} bits below Shannon's entropy, its limit. "
        f"An even mix gives {larger} objects.",
    ]
    figure = new_figure(8, 5)
    axes = figure.subplots()
    axes.plot(firsts, shannon, color=BLUE, label="Shannon: −Σ p·log2(p)")
    axes.plot(firsts, counted, ".", color=RED, label="combinatorial: log2(W)/N")
    axes.set(
        xlabel=f"objects of the first kind, out of {OBJECTS}",
        ylabel="bits for each object",
        title="Two measures of disorder",
    )
    axes.legend(frameon=False, loc="lower center")
    axes.grid(alpha=0.25)
    return "\n\n".join(account), figure
