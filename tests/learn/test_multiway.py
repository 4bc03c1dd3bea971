"""One branch for each category, and gain ratio."""

import numpy as np
import polars as pl
import pytest
from samples import PLAY, WEATHER, arrays, full_tree, mixed, outputs, rows_by_node

import whytree
from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeWarning


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio", "gini"])
def test_the_weather_tree_is_the_textbooks(criterion):
    model = DecisionTreeClassifier(criterion=criterion, multiway=True).fit(WEATHER, PLAY)
    assert [line.split("  [")[0] for line in model.to_text().splitlines()[1:-1]] == [
        "├─ outlook is overcast → yes (100%)",
        "├─ outlook is rainy",
        "│  ├─ windy is FALSE → yes (100%)",
        "│  └─ windy is TRUE → no (100%)",
        "└─ outlook is sunny",
        "   ├─ humidity is high → no (100%)",
        "   └─ humidity is normal → yes (100%)",
    ]


def test_gain_ratio_corrects_the_taste_for_many_values():
    random = np.random.default_rng(0)
    signal = random.random(200) < 0.5
    X = {"pair": [f"p{n // 2}" for n in range(200)], "signal": signal}
    y = signal ^ (random.random(200) < 0.08)
    X["noise"] = random.choice(["a", "b"], 200)

    def root_column(criterion):
        return full_tree(X, y, multiway=True, criterion=criterion).model_.trees[0].features[0]

    by_gain = whytree.steps(X, y, multiway=True).nodes[0].candidates
    assert root_column("entropy") == np.argmax([candidate.gain for candidate in by_gain])
    assert root_column("gain_ratio") == 1
    X["pair"] = [f"p{n}" for n in range(200)]
    assert root_column("entropy") == 0
    assert root_column("gain_ratio") == 1
    assert DecisionTreeClassifier(multiway=True).fit(X, y).get_n_leaves() == 2  # a pruned tree is not fooled either


@pytest.mark.parametrize("settings", [{}, {"prune": False}, {"max_leaf_nodes": 9}, {"min_samples_leaf": 4}], ids=str)
@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio", "squared_error"])
def test_multiway_trees_prune_count_and_save(settings, criterion, tmp_path):
    X, classes, numbers = mixed(2500)
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    y = numbers if criterion == "squared_error" else classes
    model = kind(multiway=True, criterion=criterion, **settings).fit(X, y)
    tree = model.model_.trees[0]
    leaves = model.apply(X)
    assert tree.leaf_count <= settings.get("max_leaf_nodes", len(X))
    assert tree.sizes.min() >= settings.get("min_samples_leaf", 1)
    assert tree.branches.max() > 2 or "max_leaf_nodes" in settings
    assert tree.leaf_count > 1
    for node, mask in rows_by_node(model, X).items():
        assert mask.sum() == tree.sizes[node]
        assert not tree.is_leaf[node] or (leaves[mask] == node).all()
    model.save(tmp_path / "m")
    copy = whytree.load(tmp_path / "m")
    new = mixed(2500, seed=1)[0]
    assert (arrays(copy), copy.to_text()) == (arrays(model), model.to_text())
    assert (outputs(copy, new) == outputs(model, new)).all()
    new_leaves = model.apply(new)
    for node, mask in rows_by_node(model, new).items():  # categories that a node never saw go where its text says
        assert not tree.is_leaf[node] or (new_leaves[mask] == node).all()


def test_blanks_have_their_own_branch_or_else_join_the_largest():
    with_blanks = full_tree({"c": ["a", "b", "b", None]}, [0, 1, 1, 2], multiway=True)
    without = full_tree({"c": ["a", "b", "b", "c"]}, [0, 1, 1, 2], multiway=True)
    assert "└─ c is blank → 2" in with_blanks.to_text()
    with pytest.warns(WhytreeWarning, match='"new"'):
        assert [model.predict({"c": [None, "new"]}).tolist() for model in (with_blanks, without)] == [[2, 2], [1, 1]]


def test_a_category_too_small_for_a_leaf_joins_another_branch():
    X = {"c": ["a"] * 90 + ["b"] * 100 + ["z"]}
    y = [0] * 90 + [1] * 101
    model = DecisionTreeClassifier(multiway=True, min_samples_leaf=2).fit(X, y)
    assert "└─ c is b, or any other → 1 (100%)  [101 rows" in model.to_text()


def test_a_forest_can_use_gain_ratio():
    X, y, _ = mixed(2000)
    new, truth, _ = mixed(1000, seed=1)
    assert RandomForestClassifier(30, criterion="gain_ratio").fit(X, y).score(new, pl.Series(truth)) > 0.7
