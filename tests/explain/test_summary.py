"""A large tree's summary, and long lists of categories."""

import base64
import itertools
import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from samples import HOSTILE, fitted, full_tree, hostile, mixed
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance, mean_squared_error

import whytree as library
from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeError

SVG = "{http://www.w3.org/2000/svg}"
LOSSES = {
    "gini": mean_squared_error,
    "squared_error": mean_squared_error,
    "poisson": mean_poisson_deviance,
    "absolute_error": mean_absolute_error,
}


def noisy(rows=300, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, np.exp(X[:, 0] * X[:, 1] / 2 + (X[:, 2] > 0) + 0.3 * random.normal(size=rows))


def rows_at(model, X):
    """By node, which rows pass it."""
    return model.decision_path(X).toarray().T.astype(bool)


def prunings(tree, node, most):
    """The ends of every pruning below a node that has at most so many."""
    yield (node,)
    children = tree.children(node)
    if 0 < len(children) <= most:
        for parts in itertools.product(*(prunings(tree, child, most - len(children) + 1) for child in children)):
            if sum(map(len, parts)) <= most:
                yield sum(parts, ())


def skills(model, X, y, most, weights=None):
    """By pruning, its share of the tree's fall in loss, worked out from the rows."""
    tree = model.model_.trees[0]
    is_classifier = hasattr(model, "classes_")
    truth = (y[:, None] == model.classes_).astype(float) if is_classifier else y
    whole = model.predict_proba(X) if is_classifier else model.predict(X)
    loss = LOSSES[model.criterion]
    weights = np.ones(len(y)) if weights is None else weights
    best_guess = np.median(y) if model.criterion == "absolute_error" else np.average(truth, axis=0, weights=weights)
    baseline = loss(truth, np.broadcast_to(best_guess, truth.shape), sample_weight=weights) * weights.sum()
    costs = []
    for rows in rows_at(model, X):
        mean = np.average(whole[rows], axis=0, weights=weights[rows])
        centre = np.median(truth[rows]) if model.criterion == "absolute_error" else mean
        answers = np.broadcast_to(centre, truth[rows].shape)
        costs.append(loss(truth[rows], answers, sample_weight=weights[rows]) * weights[rows].sum())
    costs = np.array(costs)
    fall = baseline - costs[tree.is_leaf].sum()
    return {frozenset(ends): (baseline - costs[list(ends)].sum()) / fall for ends in prunings(tree, 0, most)}


def assert_is_best(model, X, y, most=6, weights=None):
    assert model.get_n_leaves() > most
    expected = skills(model, X, y, most, weights)
    summary = model.summary(most)
    assert summary.skill_kept == pytest.approx(expected[frozenset(summary.nodes)])
    assert summary.skill_kept == pytest.approx(max(expected.values()))


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("seed", range(2))
def test_no_pruning_of_its_size_keeps_more_skill(criterion, seed):
    X, y = noisy(seed=seed)
    kind = DecisionTreeRegressor
    if criterion == "gini":
        kind = DecisionTreeClassifier
        y = np.searchsorted(np.quantile(y, [0.3, 0.6]), y)
    weights = np.random.default_rng(0).integers(1, 5, len(y)) if seed and criterion != "absolute_error" else None
    model = kind(criterion=criterion, prune=False, min_samples_leaf=3).fit(X, y, sample_weight=weights)
    assert_is_best(model, X, y, weights=weights)


def test_the_skill_is_that_of_answers_as_they_were_shrunk_or_constrained():
    X, y = noisy(1000)
    assert_is_best(DecisionTreeRegressor().fit(X, y), X, y, most=4)
    assert_is_best(DecisionTreeRegressor(prune=False, monotonic_cst=[0, 0, 1], max_depth=6).fit(X, y), X, y)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
def test_an_imported_tree_is_summarised_as_well(criterion):
    X, y = noisy()
    X = X.astype(np.float32)
    model = library.from_sklearn(sklearn.tree.DecisionTreeRegressor(criterion=criterion, random_state=0).fit(X, y))
    assert_is_best(model, X, y)


def test_a_multiway_split_costs_all_its_branches():
    random = np.random.default_rng(0)
    codes = random.integers(0, [3, 4, 2, 5], (400, 4))
    X = pl.DataFrame({f"c{place}": [f"v{code}" for code in column] for place, column in enumerate(codes.T)})
    y = (codes @ [2, 1, 1, 0] + random.integers(0, 2, 400)) // 3
    model = full_tree(X, y // 2, multiway=True, criterion="gini")
    assert_is_best(model, X, y // 2, most=8)


def test_of_a_first_split_with_very_many_branches_the_most_useful_are_shown():
    codes = np.repeat(np.arange(40), 5)
    y = (codes - 12.1) ** 3
    X = {"shop": [f"s{code:02}" for code in codes]}
    model = full_tree(X, y, criterion="squared_error", multiway=True)
    squares = (y - y.mean()) ** 2
    best = np.argsort(-np.bincount(codes, squares))[:11]
    assert model.summary().skill_kept == pytest.approx(squares[np.isin(codes, best)].sum() / squares.sum())
    for text in (str(model.summary()), str(model.rules()), model.to_svg()):
        assert set(re.findall(r"s(\d\d)", text)) == {f"{code:02}" for code in best}
        assert "in 12 leaves" in text and re.search(r"29 (other|more) branches", text)


def test_a_file_of_the_first_release_is_summarised():
    model = library.load(Path(__file__).parent.parent / "model" / "saved" / "v1-tree-numbers.whytree")
    assert model.summary(3).leaves == 3 and 0 < model.summary(3).skill_kept < 1


def test_a_huge_target_changes_nothing():
    X, y = noisy()
    small, huge = (full_tree(X, y * scale, criterion="squared_error").summary() for scale in (1, 2.0**900))
    assert huge.nodes == small.nodes and huge.skill_kept == pytest.approx(small.skill_kept)


def test_a_rare_class_gets_a_leaf_though_it_adds_little_skill():
    random = np.random.default_rng(0)
    X = random.random((4000, 2))
    y = np.where((X[:, 0] * 14).astype(int) % 2, "odd", "even").astype("U4")
    y[(X[:, 0] < 1 / 14) & (X[:, 1] < 0.05)] = "rare"
    model = full_tree(X, y, criterion="gini")
    assert "→ rare" in str(model.summary(13))
    assert "→ rare" not in str(model.summary(2))


def test_each_end_that_hides_leaves_gives_their_number_and_range():
    X, y = noisy()
    model = full_tree(X, y, criterion="squared_error", min_samples_leaf=4)
    summary = model.summary()
    leaves = model.apply(X)
    answers = model.predict(X)
    expected = []
    for rows in rows_at(model, X)[summary.nodes]:
        if len(set(leaves[rows])) > 1:
            expected.append(
                (rows.sum(), len(set(leaves[rows])), y[rows].mean(), min(answers[rows]), max(answers[rows]))
            )
    for text in (str(summary), str(model.rules())):
        found = re.findall(r"about (\S+) … (\d+) leaves: (\S+) to (\S+)  \[(\d+) rows", text)
        found = sorted((int(rows), int(n), float(mean), float(low), float(high)) for mean, n, low, high, rows in found)
        np.testing.assert_allclose(found, sorted(expected), rtol=1e-3)
        assert f"12 leaves, of the tree's {model.get_n_leaves()}. It keeps {summary.skill_kept:.0%}" in text


def test_an_end_names_the_classes_that_the_decision_rule_gives_below_it():
    x = np.repeat([0, 1, 2, 3], [100, 60, 20, 20])
    y = np.concatenate([[1] * 100, [0] * 60, [0] * 16 + [1] * 4, [0] * 12 + [1] * 8])
    model = full_tree({"x": x}, np.array(["good", "bad"])[y])
    assert "→ good … 3 leaves: 60% to 100% chance of good" in str(model.summary(2))
    assert "→ mostly good … 3 leaves: 0% to 40% chance of bad" in str(model.with_threshold("bad", 0.3).summary(2))


def test_several_targets_share_one_summary():
    X, y = noisy()
    both = np.column_stack([y, X[:, 2]])
    model = DecisionTreeRegressor(prune=False, min_samples_leaf=3).fit(X, both)
    assert_is_best(model, X, both)
    assert re.search(r"\d … \d+ leaves  \[", str(model.summary()))
    with pytest.raises(WhytreeError, match="for_target"):
        model.summary().to_svg()


def test_rules_print_as_a_summary_but_stay_whole():
    model, X, _ = fitted(DecisionTreeClassifier, prune=False)
    rules = model.rules()
    assert len(rules) > 20 and (rules.predict(X) == model.predict(X)).all()
    assert str(rules).count("\nthen ") == repr(rules).count("\nthen ") == 12 and "--all" in str(rules)
    assert rules.to_text().count("\nthen ") == len(rules) and "summary" not in rules.to_text()
    assert rules.to_text(5).count("\nthen ") == 5
    assert str(pickle.loads(pickle.dumps(rules))) == str(rules)


def test_segments_are_summarised_on_the_rows_that_were_given():
    model, _, _ = fitted(DecisionTreeClassifier, prune=False)
    X, y, _ = mixed()
    X = X.head(200)
    y = y[:200]
    segments = model.rules(of="c", X=X, y=y)
    found = re.findall(r"chance of ([\d.]+)%.*\[(\d+) rows?(?:: rate ([\d.]+)%)?", str(segments))
    chances = [float(chance) for chance, _, _ in found]
    assert len(segments) == model.get_n_leaves() and len(found) <= 12 and chances == sorted(chances, reverse=True)
    assert sum(int(rows) for _, rows, _ in found) == 200
    assert sum(round(int(rows) * float(rate or 0) / 100) for _, rows, rate in found) == (y == "c").sum()


def test_the_commands_give_the_summary_first_and_all_when_asked(whytree):
    X, y, _ = mixed()
    X.with_columns(y=y).drop("town").write_parquet("t.parquet")
    fit = whytree("fit t.parquet --target y --no-prune -o m").out
    model = library.load("m")
    outline = str(model.summary()).split("\n\n")[1]
    assert outline in fit and outline in whytree("show m").out and "`whytree show --all`" in fit
    assert model.to_text() in whytree("show m --all").out
    assert whytree("show m --leaves 30").out.count("→") == 30
    assert model.to_text() in whytree("show m --leaves 1000").out
    assert whytree("rules m").out == f"{model.rules()}\n"
    assert whytree("rules m --all").out.count("\nthen ") == len(json.loads(whytree("rules m --json").out)) > 20
    assert whytree("rules m --leaves 4").out.count("\nthen ") == 4
    for mistake in ("show m --all --leaves 3", "show m --leaves 1", "rules m --json --leaves 3"):
        assert whytree(mistake).status == 2


def test_one_of_a_forests_trees_is_summarised(whytree):
    model, _, _ = fitted(RandomForestClassifier, n_estimators=3, min_samples_leaf=1)
    model.save("m")
    shown = whytree("show m --tree 2").out
    assert str(model.summary(tree=2)).split("\n\n")[1] in shown
    assert f"of the tree's {model.estimators_[2].get_n_leaves()}." in shown and "the rows that it drew)" in shown


def test_a_small_tree_is_shown_whole():
    model = full_tree(*noisy(), criterion="squared_error", max_leaf_nodes=20)
    assert "summary" not in (str(model.rules()) + model.to_svg() + model._repr_html_())
    assert str(model.summary(20)) == model.to_text() and model.summary(20).skill_kept == 1
    with pytest.raises(WhytreeError, match="whole number from 2"):
        model.summary(1.5)


def test_the_picture_and_the_notebook_draw_the_summary_with_dashed_ends():
    model = full_tree(*hostile(), criterion="gini")
    summary = model.summary()
    groups = ElementTree.fromstring(model.to_svg()).iter(f"{SVG}g")
    dashed = {int(group.get("data-node")) for group in groups if group.find(f"{SVG}rect").get("stroke-dasharray")}
    assert dashed and dashed == {node for node in summary.nodes if not model.model_.trees[0].is_leaf[node]}
    assert f"It keeps {summary.skill_kept:.0%}" in model.to_svg() and "<b>" not in model.to_svg()
    page = model._repr_html_()
    assert base64.b64encode(summary.to_svg().encode()).decode() in page and "to_text()" in page
    assert not any(name in page for name in HOSTILE[:2])


@pytest.fixture(scope="module")
def shops():
    """A tree of one split among 300 shops, two of which are far commoner than the rest; and its table."""
    codes = np.concatenate([np.repeat(np.arange(300), 8), [298] * 900, [200] * 500, [299] * 900, [201] * 500])
    X = pl.DataFrame({"shop": [f"s{code:03}" for code in codes]})
    return full_tree(X, codes % 2, max_depth=1), X


def test_a_long_list_names_its_commonest_categories_for_people_and_all_for_programs(shops, whytree):
    model, _ = shops
    model.save("m")
    for_people = [whytree(line).out for line in ("show m", "show m --all", "rules m --all", "rules m --of 1")]
    for text in (*for_people, repr(model.rules()[0]), model.to_dot().replace("\\n", " "), model.to_svg()):
        assert re.search(r"s298, s200|s299, s201", text) and re.search(r"or 1\d\d more", text)
        assert len(set(re.findall(r"s\d\d\d", text))) <= 24
    rules = model.rules()
    for text in (
        model.to_text(),
        model.to_sql(),
        model.to_python(),
        whytree("rules m --json").out,
        rules[0].conditions[0],
    ):
        assert len(set(re.findall(r"s\d\d\d", text))) >= 150


def test_a_list_of_moderate_length_is_printed_whole():
    codes = np.repeat(np.arange(32), 8)
    model = full_tree({"shop": [f"s{code:03}" for code in codes]}, codes % 2, max_depth=1)
    assert str(model.summary()) == model.to_text() and "more" not in str(model.rules())


def test_a_reason_with_a_shortened_list_gives_the_rows_category(shops, whytree):
    model, X = shops
    model.save("m")
    rows = pl.concat([X.unique(maintain_order=True), pl.DataFrame({"shop": ["new"]})])
    rows.write_csv("t.csv")
    whytree("predict m t.csv --reasons -o out.csv")
    *known, unseen = pl.read_csv("out.csv").select("shop", "reasons").rows()
    assert all(f" more (it is {shop})" in reason for shop, reason in known)
    assert "(it is" not in unseen[1]
