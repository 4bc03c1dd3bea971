"""Models in scikit-learn's layout: `tree_`, `to_sklearn`, and the tools that read them."""

import copyreg
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import shap
import sklearn.ensemble
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from samples import ESTIMATORS, fitted, mixed, outputs
from sklearn.inspection import partial_dependence

import whytree
from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)


def table(rows, seed, grain=0.2):
    """Decimals, a column whose blanks matter, whole numbers and booleans; and a numeric target."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "decimal": (random.integers(0, 2 / grain, rows) * grain).round(1),
            "gappy": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "whole": random.integers(0, 9, rows),
            "flag": random.random(rows) < 0.4,
        }
    )
    return X, (X["decimal"] + 2 * X["gappy"].isna() + X["whole"] / 4 + X["flag"] + random.normal(size=rows) / 3).values


def trained(model, weights=None):
    X, y = table(300, 0)
    is_classifier = "Classifier" in type(model).__name__
    return model.fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [2, 3])] if is_classifier else y, weights)


MODELS = {
    "shrunk": lambda: trained(DecisionTreeClassifier()),
    "weighted": lambda: trained(DecisionTreeClassifier(criterion="gain_ratio", prune=False), np.arange(300) % 4),
    "best first": lambda: trained(DecisionTreeRegressor(max_leaf_nodes=30)),
    "medians": lambda: trained(DecisionTreeRegressor(criterion="absolute_error", max_depth=4)),
    "calibrated": lambda: trained(RandomForestClassifier(20)),
    "hard": lambda: trained(RandomForestClassifier(9, voting="hard", min_samples_leaf=8)),
    "with costs": lambda: trained(RandomForestClassifier(9, min_samples_leaf=8)).with_costs({"mid": 4}),
    "numbers": lambda: trained(RandomForestRegressor(9)),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same_at_thresholds_and_on_blanks(name):
    model = MODELS[name]()
    X, _ = table(2000, 1, grain=0.1)  # half of its decimals are thresholds
    X = X.astype(float).mask(np.random.default_rng(0).random(X.shape) < 0.002)
    theirs = pickle.loads(pickle.dumps(model.to_sklearn()))
    assert type(theirs).__module__.startswith("sklearn") == (name not in ("calibrated", "with costs"))
    np.testing.assert_allclose(outputs(theirs, X), outputs(model, X), rtol=1e-12)
    np.testing.assert_array_equal(theirs.predict(X), model.predict(X))
    np.testing.assert_array_equal(theirs.apply(X), model.apply(X))
    np.testing.assert_array_equal(whytree.from_sklearn(theirs).predict(X), model.predict(X))
    np.testing.assert_allclose(theirs.feature_importances_, model.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("name", ["shrunk", "best first", "calibrated", "numbers"])
def test_the_shap_package_explains_the_estimator_itself(name):
    model = MODELS[name]()
    X = table(20, 2)[0]
    for explained in (model, model.to_sklearn()):
        np.testing.assert_allclose(shap.TreeExplainer(explained).shap_values(X), model.shap_values(X), atol=1e-9)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_its_nodes_hold_what_their_rows_do(kind):
    X, y = table(300, 0)
    y = (y > 2.5) * 1.0
    weights = 1 + np.arange(300) % 3
    criterion = "gini" if kind is DecisionTreeClassifier else "squared_error"
    model = kind(max_depth=4, criterion=criterion, prune=False).fit(X, y, weights)
    tree = model.tree_
    paths = tree.decision_path(X.to_numpy(np.float32)).toarray()
    shares = (weights * y) @ paths / (weights @ paths)
    assert np.isinf(tree.threshold).any() and (paths == model.decision_path(X).toarray()).all()
    assert (tree.n_node_samples == paths.sum(axis=0)).all() and (tree.max_depth, tree.n_features) == (4, 4)
    np.testing.assert_allclose(tree.weighted_n_node_samples, weights @ paths)
    np.testing.assert_allclose(tree.value[:, 0, -1], shares, atol=1e-12)
    np.testing.assert_allclose(tree.impurity, shares * (1 - shares) * tree.n_classes[0], atol=1e-12)


def test_scikit_learns_printers_show_it_as_they_show_their_own():
    X, y = [[0.0], [1.0], [9.0], [10.0]], ["a", "a", "b", "b"]
    ours, theirs = (
        DecisionTreeClassifier().fit(X, y),
        sklearn.tree.DecisionTreeClassifier(criterion="entropy").fit(X, y),
    )
    for show in (
        sklearn.tree.export_text,
        sklearn.tree.export_graphviz,
        lambda model: [
            box.get_text() for box in sklearn.tree.plot_tree(model, ax=FigureCanvasAgg(Figure()).figure.add_subplot())
        ],
    ):
        assert show(ours) == show(ours.to_sklearn()) == show(theirs)


def test_it_is_cached_until_the_next_fit_and_not_pickled():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert model.tree_ is model.tree_ is not model.to_sklearn().tree_
    assert b"sklearn.tree" not in pickle.dumps(model)
    assert model.fit([[0], [1], [2]], [0, 1, 0]).tree_.node_count == 5
    assert not hasattr(DecisionTreeClassifier(), "tree_")


def test_a_chain_deeper_than_the_stack():
    X = np.arange(1500.0)[:, None]
    model = DecisionTreeClassifier(prune=False).fit(X, np.arange(1500) % 2)
    assert model.tree_.max_depth > 1000 and (model.to_sklearn().predict(X) == np.arange(1500) % 2).all()


def test_float32_rows_keep_their_side_of_a_round_threshold():
    model = DecisionTreeClassifier().fit(np.float32([[0.02], [0.18]]), [0, 1])
    assert model.tree_.threshold[0] == 0.1
    assert model.to_sklearn().predict(np.float32([[0.1]])) == [1] == model.predict(np.float32([[0.1]]))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", "b", "b"], 'the categories in "it"'),
        (pd.Categorical([10, 20, 20], ordered=True), 'the categories in "it"'),
        (pd.date_range("2024-01-01", periods=3), 'the dates in "it"'),
        ([1, 1 + 1e-10, 7], "float32"),
        ([1_700_000_001, 1_700_000_002, 1_800_000_000], "float32"),
        ([1e40, 2e40, 3e40], "float32"),
        ([-1e-50, 1e-50, 1e-50], "float32"),
    ],
)
def test_what_the_layout_cannot_hold_is_refused(values, message):
    X = pd.DataFrame({"it": values})
    model = DecisionTreeClassifier(time=None).fit(X, [0, 1, 1])
    assert not hasattr(model, "tree_")
    for each in (model, RandomForestClassifier(2, bootstrap=False, time=None).fit(X, [0, 1, 1])):
        with pytest.raises(WhytreeError, match=f"{message}.*use to_text"):
            each.to_sklearn()


def test_a_few_values_that_float32_merges_are_noted():
    X = np.append(np.arange(200.0), 99 + 1e-9)[:, None]
    model = DecisionTreeClassifier(prune=False).fit(X, X[:, 0] > 99)
    with pytest.warns(whytree.WhytreeWarning, match="a few rows may reach other leaves"):
        assert (model.to_sklearn().predict(X) != model.predict(X)).sum() == 1


def test_answers_that_its_tools_would_misread_are_refused():
    with pytest.raises(AttributeError, match="threshold or costs"):
        sklearn.tree.export_text(MODELS["shrunk"]().with_costs({"mid": 50}))
    with pytest.raises(AttributeError, match="hard votes"):
        shap.TreeExplainer(MODELS["hard"]())


def test_a_converted_forest_that_is_fitted_again_is_plain():
    X, y = table(60, 3)
    theirs = MODELS["calibrated"]().to_sklearn().set_params(n_estimators=3).fit(X, y > 2)
    assert (theirs.predict_proba(X) == theirs.uncalibrated_proba(X)).all()


def test_under_a_constraint_a_nodes_value_is_among_its_leaves():
    X, y = table(300, 0)
    tree = DecisionTreeRegressor(monotonic_cst=[-1, 0, 1, 0], max_depth=6).fit(X.fillna(0), y).tree_
    below = {}
    for node in reversed(range(tree.node_count)):
        left, right = tree.children_left[node], tree.children_right[node]
        below[node] = [tree.value[node, 0, 0]] if left < 0 else below[left] + below[right]
        assert min(below[node]) <= tree.value[node, 0, 0] <= max(below[node])


@pytest.mark.parametrize("name", ["best first", "numbers"])
def test_partial_dependence_is_what_scikit_learn_finds_in_the_same_trees(name):
    model = MODELS[name]()
    X = table(100, 1)[0].astype(float)
    ours, theirs = (partial_dependence(each, X, ["decimal", "whole"]) for each in (model, model.to_sklearn()))
    np.testing.assert_allclose(ours["average"], theirs["average"])


def test_partial_dependence_on_categories():
    X = mixed(300)[0].drop("town").drop_nulls().to_pandas()
    model = RandomForestRegressor(5, max_features=None).fit(X, 3.0 * (X["colour"] == "red") + X["member"] / 10)
    found = partial_dependence(model, X, ["colour"], categorical_features=["colour"])
    np.testing.assert_allclose(found["average"][0], 3 * (found["grid_values"][0] == "red") + 0.04, atol=0.02)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_from_a_machine_of_the_other_byte_order(kind):
    model, X, _ = fitted(kind)
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.dispatch_table = copyreg.dispatch_table | {
        np.ndarray: lambda array: array.astype(array.dtype.newbyteorder()).__reduce__()
    }
    pickler.dump(model)
    loaded = pickle.loads(file.getvalue())
    np.testing.assert_array_equal(outputs(loaded, X), outputs(model, X))
    assert loaded.to_text() == model.to_text()
