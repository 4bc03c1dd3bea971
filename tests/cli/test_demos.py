"""The demos and the picture of a model's regions."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from samples import ESTIMATORS, fitted, full_tree

from whytree.export.colours import PALETTE

FIGURES = {
    "loans": [
        "0.99679",
        "0.86055",
        "0.13624",
        "0.54356",
        "0.61558",
        "0.38121",
        "0.41278",
        "0.26546",
        "Balance <= 50000",
        "Balance wins",
    ],
    "balls": ["x <= 12 wins", "x <= 18 → yellow (100%)"],
    "entropy": ["0.96349", "1.009e+29"],
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_demo_prints_its_figures_and_draws_only_when_asked(whytree, name):
    out = whytree(f"demo {name}").out
    assert [figure for figure in FIGURES[name] if figure not in out] == []
    assert not list(Path().iterdir())
    whytree(f"demo {name} -o p.png")
    assert imread("p.png").std() > 0.05


def test_the_circle_is_new_each_time_unless_seeded_and_the_forest_is_better(whytree):
    first, second = (whytree("demo circle --trees 30").out for _ in range(2))
    assert first != second
    assert Path("out.png").exists()
    assert whytree(f"demo circle --trees 30 --seed {re.search('--seed ([0-9]+)', first)[1]}").out == first
    tree, forest = map(float, re.findall(r"([\d.]+)%", whytree("demo circle --seed 1 --points 500").out))
    assert 88 < tree < forest


def test_regions_show_the_models_answers_on_the_right_axes():
    X = {"$a^$": [0.0, 0.0, 10.0, 10.0], "b": [0.0, 1.0, 0.0, 1.0]}
    figure = full_tree(X, ["low", "low", "high", "high"]).plot_regions(X, ["low", "low", "high", "high"], ["$a^$", "b"])
    figure.canvas.draw()
    image = figure.axes[1].images[0].get_array()
    np.testing.assert_allclose([image[0, 0], image[-1, 0], image[0, -1]], [to_rgb(PALETTE[k]) for k in (1, 1, 0)])


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("columns", ["-x size -y colour", "-x joined -y member"])
def test_regions_of_a_saved_model(whytree, kind, columns):
    model, X, y = fitted(kind)
    model.save("m")
    X.with_columns(y=y).write_csv("t.csv")
    assert whytree(f"regions m t.csv {columns} --target y -o p.svg").status == 0
    assert Path("p.svg").read_text().count("<image") >= 1
