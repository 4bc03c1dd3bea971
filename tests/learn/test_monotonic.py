"""Monotonic constraints: they hold exactly, they move the answers as little as they can, and they are told in words."""

import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, arrays, mixed, orders, outputs, random_column, rows_by_node
from scipy.optimize import nnls
from scipy.sparse import csr_matrix
from sklearn import ensemble

import whytree as library
from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)
from whytree.learn.monotonic import constrained_tree
from whytree.model.calibration import Calibration
from whytree.model.monotonic import constraints_on
from whytree.model.prediction import Walker
from whytree.model.tree import pack_trees
from whytree.table.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")


def worst_step(model, X, name, direction, n_rows=40):
    """The most that an answer goes the wrong way, as a column takes its values in turn in rows that are mixed anew."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame([column.sample(n_rows, with_replacement=True, seed=seed) for seed, column in enumerate(X)])
    rows = pl.DataFrame([column.set(pl.Series(random.random(n_rows) < 0.1), None) for column in rows])
    values = X[name].drop_nulls().unique().sort()
    swept = rows[np.repeat(np.arange(n_rows), len(values))].with_columns(pl.concat([values] * n_rows))
    answers = outputs(model, swept).reshape(n_rows, len(values), -1)
    steps = direction * np.diff(answers, axis=1) * [-1, 1][-answers.shape[2] :]  # the first class goes the other way
    return -steps.min(initial=0)


def random_case(seed):
    """Any estimator with any settings and constraints, on columns of any kind. The answers ignore the constraints."""
    random = np.random.default_rng(seed)
    kind = ESTIMATORS[seed % 4]
    rows = random.choice([30, 400])
    columns, codes = zip(*(random_column(random, rows) for _ in range(4)), strict=True)
    X = pl.DataFrame(dict(zip("abcd", columns, strict=True))).with_columns(e=random.integers(0, 30, rows))
    signal = sum(own % 3 + own / (1 + own.max()) for own in codes) + X["e"].to_numpy() / 10 + random.random(rows)
    directions = {column.name: int(random.choice([-1, 1])) for column in X if column.dtype != pl.String}
    directions = dict(list(directions.items())[-random.integers(1, 5) :])
    choices = {"min_samples_leaf": [1, 1, 4], "max_leaf_nodes": [None, None, 40], "ccp_alpha": [0.0, 0.0, 1e-4]}
    if "Forest" in kind.__name__:
        choices |= {"n_estimators": [3, 21], "bootstrap": [True, True, False], "min_samples_leaf": ["auto", 1]}
    else:
        choices |= {"prune": [True, False, "auto"], "multiway": [True, False]}
    if kind is RandomForestClassifier:
        choices |= {"voting": ["calibrated", "calibrated", "soft", "hard"], "class_weight": [None, "balanced"]}
    if "Regressor" in kind.__name__:
        choices |= {"criterion": ["squared_error", "absolute_error", "poisson"]}
    settings = {name: options[random.integers(len(options))] for name, options in choices.items()}
    y = signal if "Regressor" in kind.__name__ else signal > np.median(signal)
    weights = random.choice([1e-3, 1, 7], rows) if random.random() < 0.4 else None
    return kind(monotonic_cst=directions, **settings).fit(X, y, weights), X, directions


@pytest.mark.parametrize("seed", range(40))
def test_no_answer_ever_goes_the_wrong_way(seed):
    model, X, directions = random_case(seed)
    for name, direction in directions.items():
        assert worst_step(model, X, name, direction) == 0


def test_the_sweep_finds_what_an_unconstrained_model_does():
    X, _, y = mixed()
    assert worst_step(RandomForestRegressor(12).fit(X, y), X, "count", 1) > 0


def small_grid(seed, n_towns):
    """Few enough values that every possible row can be listed, and a noisy target."""
    random = np.random.default_rng(seed)
    numbers = {name: random.integers(0, 4, 250).astype(float) for name in "abc"}
    numbers["b"][random.random(250) < 0.2] = np.nan
    towns = np.arange(250) % n_towns
    y = numbers["a"] - numbers["c"] + 2 * random.normal(size=n_towns)[towns] + random.normal(size=250)
    return pl.DataFrame(numbers | {"town": [f"town {town}" for town in towns]}), y, random.integers(1, 9, 250)


@pytest.mark.parametrize(("n_towns", "multiway"), [(3, False), (5, True), (70, False), (70, True)])
def test_the_leaves_are_the_nearest_that_obey(n_towns, multiway):
    X, y, weights = small_grid(n_towns, n_towns)
    free = DecisionTreeRegressor(prune=False, min_samples_leaf=2, multiway=multiway).fit(X, y, weights).model_
    tree = free.trees[0]
    axes = [[*range(count), np.nan] for count in (4, 4, 4, n_towns)]
    rows = np.array(list(itertools.product(*axes)))
    table = Table(free.schema, len(rows), rows)
    leaves = free.walker.leaves(table, 1).reshape([len(axis) for axis in axes])
    pairs = {*zip(leaves[:3].ravel(), leaves[1:4].ravel(), strict=True)}  # a rises
    pairs |= {*zip(leaves[:, 1:4].ravel(), leaves[:, :3].ravel(), strict=True)}  # b falls
    low, high = np.array([pair for pair in pairs if pair[0] != pair[1]]).T

    # The dual of the quadratic programme is non-negative least squares.
    roots = np.sqrt(tree.total_weights)
    differences = (np.eye(len(tree))[low] - np.eye(len(tree))[high]) / roots
    multipliers, _ = nnls(differences.T, roots * tree.values[:, 0], maxiter=100_000)
    expected = tree.values[:, 0] - differences.T @ multipliers / roots

    constrained = constrained_tree(tree, constraints_on(free.features, np.array([1, -1, 0, 0])))
    found = Walker([pack_trees([constrained])], 1, free.features).sums(table, 1)[:, 0]
    assert np.abs(expected - tree.values[:, 0]).max() > 0.1
    assert found == pytest.approx(expected[leaves.ravel()], abs=1e-8)


def test_the_textbook_tree_is_bounded_at_midpoints():
    """The first split's sides have the means 2 and 10, so no answer on the first may be above 6."""
    X = np.array([[0, 0]] * 3 + [[0, 1]] + [[1, 0]] * 4)
    tree = DecisionTreeRegressor(prune=False, monotonic_cst=[1, 0]).fit(X, [0, 0, 0, 8, 10, 10, 10, 10])
    assert tree.predict([[0, 0], [0, 1], [1, 0]]).tolist() == [0, 6, 10]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_data_that_goes_the_other_way_gives_single_leaves(kind):
    X = np.arange(300.0)[:, None]
    y = X[:, 0] if "Regressor" in kind.__name__ else X[:, 0] > 100
    assert {len(tree) for tree in kind(monotonic_cst=[-1]).fit(X, y).model_.trees} == {1}


def test_leaves_keep_their_true_counts_and_means():
    X, _, y = mixed()
    for kind, answers in ((DecisionTreeRegressor, y), (DecisionTreeClassifier, y > 3)):
        model = kind(min_samples_leaf=3, monotonic_cst={"count": 1, "size": 1}).fit(X, answers)
        tree = model.model_.trees[0]
        assert not np.allclose(tree.values, tree.means)
        for node, reached in rows_by_node(model, X).items():
            assert tree.sizes[node] == reached.sum()
            assert tree.means[node, -1] == pytest.approx(answers[reached].mean())
            if tree.is_regression:
                assert tree.deviations[node] == pytest.approx(y[reached].std())


def test_constraints_that_never_bind_leave_a_tree_as_it_was():
    X = np.random.default_rng(0).integers(0, 6, (600, 1))
    y = X[:, 0] + 0.1 * np.random.default_rng(1).normal(size=600)
    free, constrained = (DecisionTreeRegressor(monotonic_cst=way).fit(X, y) for way in (None, [1]))
    assert constrained.predict(X) == pytest.approx(free.predict(X))
    assert constrained.model_.score.value == pytest.approx(free.model_.score.value)


def test_a_true_constraint_costs_a_forest_little_and_far_less_than_midpoints():
    random = np.random.default_rng(0)
    X = random.normal(size=(7000, 5))
    y = X @ [1, 0.6, 1, 0.5, 0] + 1.5 * random.normal(size=7000)

    def loss(kind, **settings):
        return np.mean((kind(50, random_state=0, **settings).fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:]) ** 2)

    constrained = loss(RandomForestRegressor, monotonic_cst=[1, 1, 0, 0, 0])
    assert constrained < 1.01 * loss(RandomForestRegressor)
    assert constrained < 0.95 * loss(ensemble.RandomForestRegressor, monotonic_cst=[1, 1, 0, 0, 0], max_features=2)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_held_out_scores_are_those_of_constrained_trees(kind):
    X = np.random.default_rng(0).normal(size=(600, 2))
    settings = {"oob_score": True} if "Forest" in kind.__name__ else {}
    model = kind(monotonic_cst=[-1, 0], **settings).fit(X[:300], X[:300] @ [1, 1])
    assert model.model_.score.value == pytest.approx(model.score(X[300:], X[300:] @ [1, 1]), abs=0.15)
    assert model.model_.score.value < 0.6


def test_debts_do_not_tell_a_tree_of_the_rows_that_it_left_out():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 4))
    y = random.normal(size=1500)
    forest = RandomForestRegressor(monotonic_cst=[1, 1, 0, 0], min_samples_leaf=1, oob_score=True).fit(X, y)
    assert np.corrcoef(forest.oob_prediction_, y)[0, 1] < 0.08


def test_a_forest_is_the_same_on_any_number_of_threads():
    X, _, y = mixed(600)
    one, three = (RandomForestClassifier(60, n_jobs=n, monotonic_cst={"count": 1}).fit(X, y > 3) for n in (1, 3))
    assert arrays(one) == arrays(three)


def test_calibration_keeps_the_order_of_votes_even_next_to_certainty():
    shares = 1 - np.arange(2_000_000, 0, -100) * 2.0**-26
    probabilities = Calibration(7.3, 0.005, (1.0, 1.7)).apply(np.column_stack([1 - shares, shares]))
    assert (np.diff(probabilities, axis=0) * [-1, 1] >= 0).all()


@pytest.mark.parametrize("in_order", [True, False])
def test_a_constrained_date_has_no_parts_and_words_are_free(in_order):
    X, _, y = orders(300, in_order=in_order)
    forest = RandomForestRegressor(12, monotonic_cst={"when": 1, "price": 1}).fit(X, y)
    assert forest.model_.schema[1].parts == ()
    assert "stale" in forest.model_.schema[2].words
    assert worst_step(forest, X, "when", 1, n_rows=10) == 0


def test_a_sparse_matrix_is_constrained_by_its_own_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 30)) * (random.random((400, 30)) < 0.1)
    forest = RandomForestRegressor(12, monotonic_cst={7: -1}).fit(csr_matrix(X), np.sin(3 * X[:, 7]) + X[:, 2])
    swept = np.repeat(X[:20], 50, axis=0)
    swept[:, 7] = np.tile(np.linspace(-3, 3, 50), 20)
    steps = np.diff(forest.predict(swept).reshape(20, 50))
    assert steps.max() <= 0 > steps.min()


def test_every_way_to_give_them_agrees_and_survives_a_file_and_new_names(tmp_path):
    X, _, y = mixed()
    by_place = [1, -1, 0, 0, 0, 0, 0]
    named = {"size": 1, "count": -1}
    ways = [by_place, np.array(by_place, float), pd.Series(by_place), pd.Series(named), named]
    models = [DecisionTreeRegressor(max_depth=4, monotonic_cst=way).fit(X, y) for way in ways]
    for model in models:
        model.save(tmp_path / "model")
        assert library.load(tmp_path / "model").to_text() == models[0].to_text()
    assert library.load(tmp_path / "model").monotonic_cst == named
    renamed = models[-1].with_names("abcdefg")
    assert 'can only rise as "a" rises, and can only fall as "b" rises' in renamed.to_text()


def test_explanations_mimics_and_single_trees_follow_a_constrained_forest():
    X, _, y = mixed(500)
    forest = RandomForestClassifier(20, voting="soft", monotonic_cst={"size": -1, "grade": 1}).fit(X, y > 3)
    totals = forest.shap_values(X[:20]).sum(axis=1) + forest.expected_value_
    assert totals == pytest.approx(forest.predict_proba(X[:20]))
    for tree in (forest.mimic(X), forest.estimators_[3]):
        assert worst_step(tree, X, "size", -1) == 0
        assert 'the chance of "true" can only rise as "grade" rises' in tree.to_text()


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([1, 0], "has 2 entries, but the table has 7 columns"),
        ([2, 0, 0, 0, 0, 0, 0], 'has 2 for column "size"'),
        ({"size": 0.8}, 'has 0.8 for column "size"'),
        ({"size": "up"}, "use 1 to rise, -1 to fall"),
        ({"sise": 1}, 'no such column.*"size"'),
        ({"size": 1, "SIZE": -1}, "both directions"),
        ({"colour": 1}, 'categories of column "colour" have no order.*Enum'),
        ("size", "use a dict by column name"),
        (1, "use a dict by column name"),
    ],
)
def test_constraints_that_make_no_sense_are_refused(constraints, message):
    X, _, y = mixed(60)
    with pytest.raises(WhytreeError, match=message):
        DecisionTreeRegressor(monotonic_cst=constraints).fit(X, y)


def test_text_and_a_third_class_are_refused():
    X, classes, _ = mixed(60)
    with pytest.raises(WhytreeError, match="has 3 classes"):
        RandomForestClassifier(monotonic_cst={"size": 1}).fit(X, classes)
    X, classes, _ = orders(300)
    with pytest.raises(WhytreeError, match='"remark" is text'):
        RandomForestClassifier(monotonic_cst={"remark": 1}).fit(X, classes)


@pytest.fixture
def loans(whytree):
    random = np.random.default_rng(0)
    grades = random.integers(0, 3, 400)
    table = pl.DataFrame(
        {
            "paid": random.integers(0, 50, 400),
            "grade": np.array(["low", "medium", "high"])[grades],
            "late": random.choice(["Yes", "No"], 400),
        }
    )
    risk = -table["paid"].to_numpy() / 15 - grades + (table["late"] == "Yes").to_numpy() + random.normal(size=400)
    table = table.with_columns(status=np.where(risk > -2, "bad", "good"), loss=np.exp(risk))
    table.write_csv("loans.csv")
    return table


def test_the_command_names_the_class_in_every_output(whytree, loans):
    options = "--drop loss --decreasing paid --decreasing grade --order grade=low,medium,high --increasing late"
    status, out, err = whytree(f"fit loans.csv --target status {options} --of bad -o model")
    assert status == 0, err
    assert 'In "late", "Yes" counts as more than "No".' in err
    sentence = 'the chance of "bad" can only rise as "late" rises, and can only fall as "paid" or "grade" rises'
    model = library.load("model")
    assert whytree("report model loans.csv -o report.html").status == 0
    with open("report.html", encoding="utf-8") as page:
        pages = [page.read(), model._repr_html_()]
    texts = [out, whytree("show model").out, whytree("rules model").out, model.to_sql(), model.to_python()]
    for text in texts + [page.replace("&#34;", '"') for page in pages]:
        assert sentence in " ".join(text.replace('\\"', '"').split())
    assert "the chance of" in model.to_svg()
    assert "the chance of" in model.to_dot()

    X = loans.select("paid", pl.col("grade").cast(pl.Enum(["low", "medium", "high"])), "late")
    assert worst_step(model, X, "paid", 1) == worst_step(model, X, "grade", 1) == 0  # for the second class, good
    assert worst_step(model, X, "paid", -1) > 0
    data = json.loads(whytree(f"fit loans.csv --target status {options} --forest --trees 20 --json").out)
    assert data["constraints"] == {"class": "good", "increasing": ["late"], "decreasing": ["paid", "grade"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t status --increasing paid --decreasing PAID", "cannot be both"),
        ("-t status --increasing status", "must be one of the columns that are learned from"),
        ("-t status --increasing paid --drop paid", "must be one of the columns that are learned from"),
        ("-t status --increasing payd", '"paid"'),
        ("-t status --increasing grade", "--order"),
        ("-t status --order grade=low,high", '"medium", which its --order leaves out'),
        ("-t status --order grade", "size=S,M,L"),
        ("-t status --of bad", "neither is given"),
        ("-t status --increasing paid --of ugly", '"good"'),
        ("-t loss --increasing paid --of bad", "--of is for classes"),
        ("-t grade --increasing paid", "has 3 classes"),
        ("-t loss --criterion gini", "is for classes"),
        ("-t status --criterion poisson", "is for a number"),
    ],
)
def test_the_command_refuses_what_makes_no_sense(whytree, loans, options, message):
    status, _, err = whytree(f"fit loans.csv {options}")
    assert status != 0
    assert message in err


def test_a_tree_of_medians_prints_medians(whytree, loans):
    out = whytree("fit loans.csv -t loss --criterion absolute_error --max-depth 1 -o model").out
    median = loans["loss"].median()
    assert f"400 rows: median {median:.4g}, mean deviation {(loans['loss'] - median).abs().mean():.4g}" in out
    assert "median, from" in library.load("model").to_svg()
    out = whytree("fit loans.csv -t loss --criterion poisson --max-depth 1").out
    assert f"400 rows: mean {loans['loss'].mean():.4g}" in out


def test_a_cluster_grows_the_local_forest():
    import dask.dataframe as dd
    from distributed import Client

    X, _, y = mixed(400)
    table = X.select("size", "count", "grade").to_pandas().assign(y=y)
    forest = RandomForestRegressor(12, monotonic_cst={"count": 1, "grade": 1})
    local = arrays(forest.fit(table.drop(columns="y"), table["y"]))
    on_free_port = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, host="127.0.0.1", scheduler_kwargs=on_free_port):
        parted = dd.from_pandas(table, npartitions=2)
        assert arrays(forest.fit(parted.drop(columns="y"), parted["y"])) == local
