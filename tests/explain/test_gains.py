"""The columns that `fit --forest` lists."""

import re

import numpy as np
import polars as pl
import pytest

from whytree import load


def listed(out):
    """The names of the columns that the output lists with a share."""
    return re.findall(r"^  (\w+) +\d+%$", out, re.MULTILINE)


def table(strength, rows=4000):
    """A table in which only flag and size bear on y, by this much."""
    random = np.random.default_rng(0)
    columns = {"flag": random.random(rows) < 0.3, "size": random.integers(0, 3, rows), "noise": random.random(rows)}
    columns["shop"] = [f"shop {number}" for number in random.integers(0, 100, rows)]
    chance = 0.3 + strength * (columns["flag"] + columns["size"] / 3)
    return pl.DataFrame(columns | {"y": (random.random(rows) < chance).astype(int)})


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_noise_is_never_above_a_real_signal(whytree, task):
    table(0.25).write_csv("t.csv")
    out = whytree(f"fit t.csv --target y --forest --task {task} --min-samples-leaf 1 -o m").out
    assert listed(out) == listed(whytree("show m").out) == ["flag", "size"]
    assert load("m").feature_importances_.argmax() == 2  # which keeps scikit-learn's meaning, and is fooled


def test_where_nothing_matters_it_says_so(whytree):
    table(0).write_csv("t.csv")
    out = whytree("fit t.csv --target y --forest").out
    assert listed(out) == [] and "No column's splits gain more than they could by chance" in out
