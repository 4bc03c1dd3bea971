"""Changes that could happen: under a decision rule, in one-hot groups, like real rows, and with columns fixed."""

import itertools
import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn import tree as sklearn_tree

from whytree import DecisionTreeClassifier, RandomForestClassifier, WhytreeError, from_sklearn, load

MODELS = pytest.mark.parametrize(
    "make", [lambda: DecisionTreeClassifier(max_depth=6), lambda: RandomForestClassifier(10, max_features=None)]
)


def reloaded(model, folder):
    model.save(folder / "m")
    return load(folder / "m")


def workers(rows=1500):
    """People who have worked for at most their age less 18, and who are refused unless they worked long or saved."""
    random = np.random.default_rng(0)
    age = random.integers(18, 70, rows)
    X = pl.DataFrame({"age": age, "worked": random.integers(0, age - 17), "saved": random.integers(0, 100, rows)})
    return X, np.where((X["worked"] > 25) | (X["saved"] > 90), "granted", "refused")


def dummies(drop_first, rows=600):
    """Two one-hot groups beside a number and a flag, the groups' columns, and a target that depends on them all."""
    random = np.random.default_rng(1)
    plain = pl.DataFrame(
        {
            "colour": random.choice(["blue", "green", "red", "teal"], rows, p=[0.4, 0.3, 0.28, 0.02]),
            "shape": random.choice(["ball", "cone", "cube"], rows),
            "size": random.integers(0, 5, rows),
            "new": random.integers(0, 2, rows),
        }
    )
    y = (plain["colour"] == "green").cast(int) * 2 + (plain["shape"] == "cube") + (plain["size"] > 3) + plain["new"] > 2
    X = plain.to_dummies(["colour", "shape"])
    X = X.drop("colour_blue", "shape_ball") if drop_first else X
    return X, [[name for name in X.columns if name.startswith(stem)] for stem in ("colour", "shape")], y.to_numpy()


@MODELS
@pytest.mark.parametrize("rule", [lambda m: m.with_threshold(1, 1 / 6), lambda m: m.with_costs({1: 5})])
def test_a_refusal_is_lifted_by_the_least_change_that_the_rule_accepts(make, rule):
    X = np.repeat(np.arange(10.0), 50)[:, None]
    model = rule(make().fit(X, (np.tile(np.arange(50), 10) < 5 * X[:, 0]).astype(int)))
    accepted = np.flatnonzero(model.predict(np.arange(10.0)[:, None]) == 0).max()
    assert accepted < 3
    for start in (4, 8):
        assert model.what_if([start])[0].changes == {"x0": accepted}
    assert model.what_if([0], to=1)[0].changes == {"x0": accepted + 1}


@MODELS
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("form", ["named", "boolean", "bare", "scattered"])
def test_one_hot_groups_change_whole_and_by_the_fewest_fields(make, drop_first, form, tmp_path):
    X, groups, y = dummies(drop_first)
    if form == "boolean":
        X = X.with_columns(pl.col(groups[0] + groups[1]).cast(bool))
    if form == "scattered":
        X = X.select(sorted(X.columns, key=lambda name: name[::-1]))
    is_bare = form in ("bare", "scattered")
    model = reloaded(make().fit(X.to_numpy() if is_bare else X, y), tmp_path)
    names = model.model_.schema.names
    places = [[X.columns.index(name) for name in group] for group in groups]
    valid = X.unique(maintain_order=True).to_numpy().astype(float)
    answers = model.predict(valid if is_bare else X.unique(maintain_order=True))

    def fields_changed(row, other):
        differs = row != other
        return sum(differs[group].any() - differs[group].sum() for group in places) + differs.sum()

    for row, answer in zip(valid[:6], answers, strict=False):
        changes = model.what_if(row if is_bare else dict(zip(names, row, strict=True)))
        for rank, change in enumerate(changes):
            after = np.array([change.changes.get(name, old) for name, old in zip(names, row, strict=True)], float)
            assert all(after[group].sum() in ((0, 1) if drop_first else (1,)) for group in places)
            assert change.text.count(" from ") == fields_changed(row, after)
            if rank == 0:
                assert fields_changed(row, after) <= min(fields_changed(row, each) for each in valid[answers != answer])
        assert changes


def test_a_group_is_worded_and_held_as_one_column():
    X, _, y = dummies(drop_first=False)
    model = DecisionTreeClassifier(prune=False).fit(X, y)
    row = X.filter(colour_red=1, shape_cube=1, size=0, new=0)[0]
    assert str(model.what_if(row)[0]) == "change colour from red to green: true (100%)"
    for keep in ("colour", "colour_teal"):
        assert model.what_if(row, keep)[0].changes == {"size": 4, "new": 1}
    assert "from no one category to green" in str(model.what_if(row.with_columns(colour_blue=1)))


def test_rare_flags_that_never_meet_by_chance_are_no_group():
    X = np.random.default_rng(0).random((400, 60)) < 0.02
    assert DecisionTreeClassifier(max_depth=2).fit(X.astype(float), X[:, 0]).model_.training.one_hot.get() == ()


@MODELS
def test_nobody_is_told_to_have_worked_longer_than_they_could(make, tmp_path):
    X, y = workers()
    model = reloaded(make().fit(X, y), tmp_path)
    for age in (19, 21, 30, 38):
        young = {"age": age, "worked": 1, "saved": 0}
        assert [(list(change.changes), change.unusual) for change in model.what_if(young)] == [(["saved"], ())]
        last_resort = model.what_if(young, keep=["saved", "age"])
        assert last_resort[0].unusual == (("age", "worked"),) and "resembles real rows" in last_resort.heading
    assert list(model.what_if({"age": 60, "worked": 20, "saved": 0})[0].changes) == ["worked"]


def test_a_category_suits_even_a_column_whose_names_the_model_forgot(tmp_path):
    sex, role = zip(*[("m", "husband"), ("f", "wife"), ("m", "single"), ("f", "single")] * 50, strict=True)
    fitted = DecisionTreeClassifier().fit({"sex": sex, "role": role}, [each != "single" for each in role])
    model = reloaded(fitted, tmp_path)
    assert model.model_.schema[0].forgotten
    assert model.what_if({"sex": "f", "role": "single"})[0].changes == {"role": "wife"}
    assert model.what_if({"sex": "m", "role": "single"})[0].changes == {"role": "husband"}
    assert model.what_if({"sex": None, "role": "single"})[0].unusual == ()


def test_unrelated_columns_have_no_gaps():
    X = np.random.default_rng(0).integers(0, [2, 5, 30, 1000] * 5, (1000, 20))
    assert (
        DecisionTreeClassifier(prune=False)
        .fit(X, X[:, 0] ^ (X[:, 3] > 500) ^ X[::-1, 4])
        .model_.training.relations.get()
        == ()
    )


def test_the_rows_that_wait_in_a_model_are_its_own_and_are_never_pickled():
    X, y = workers(500)
    X = X.to_numpy() + np.random.default_rng(0).random((500, 3))
    model = DecisionTreeClassifier().fit(X, y)
    cells = X[:20].tobytes()
    X[:] = 0
    pickled = pickle.dumps(model)
    assert not any(cells[start : start + 16] in pickled for start in range(0, len(cells), 24))
    assert pickle.loads(pickled).what_if([21, 1, 0], keep=2)[0].unusual


def test_an_imported_model_learns_groups_and_gaps_from_a_table():
    X, y = workers()
    model = from_sklearn(sklearn_tree.DecisionTreeClassifier().fit(X.to_numpy(), y))
    assert list(model.what_if([21, 1, 0])[0].changes) == ["x1"]
    assert list(model.what_if([21, 1, 0], X=X.to_numpy())[0].changes) == ["x2"]
    X, _, y = dummies(drop_first=False)
    model = from_sklearn(sklearn_tree.DecisionTreeClassifier().fit(X.to_numpy(), y))
    row = X.filter(colour_red=1, shape_cube=1, size=0, new=0).to_numpy()[0]
    assert model.what_if(row, X=X.to_numpy())[0].changes == {"x1": 1, "x2": 0}


def test_fixed_columns_are_saved_and_keep_adds_to_them(tmp_path):
    X, y = workers()
    free = DecisionTreeClassifier().fit(X, y)
    model = reloaded(free.with_fixed("worked"), tmp_path)
    row = {"age": 60, "worked": 20, "saved": 0}
    assert (model.fixed_, free.fixed_, model.with_fixed([]).fixed_) == (["worked"], [], [])
    assert [list(change.changes) for change in model.with_costs({"refused": 2}).what_if(row)] == [["saved"]]
    assert str(model.what_if(row, "saved")).endswith("gives granted, keeping worked and saved.")
    with pytest.raises(WhytreeError, match='did you mean "age"'):
        free.with_fixed(["aeg"])


@pytest.mark.parametrize("options", ["", "--forest --trees 10"])
def test_predict_gives_each_refusal_a_remedy(whytree, options):
    X, y = workers(400)
    X.with_columns(y=y).write_csv("past.csv")
    X.head(30).write_csv("new.csv")
    whytree(f"fit past.csv --target y --threshold refused=0.2 --fixed age -o m {options}")
    model = load("m")
    assert model.fixed_ == ["age"]
    assert "given y = refused" in whytree("predict m new.csv --remedies -o out.csv").err
    lines = pl.read_csv("out.csv")["remedy"]
    assert (lines.is_not_null().to_numpy() == (model.predict(X.head(30)) == "refused")).all()
    for place in lines.is_not_null().arg_true()[:8]:
        changes = model.what_if(X[place])
        assert lines[place] == (changes[0].text if changes else changes.heading)
    whytree("predict m new.csv --remedies --to refused --keep worked --keep saved -o out.csv")
    others = pl.read_csv("out.csv")["remedy"]
    assert (others.is_null() == lines.is_not_null()).all() and others.drop_nulls().str.starts_with("No change").all()


def test_remedies_reach_a_number_from_either_side_and_mistakes_are_named(whytree):
    pl.DataFrame({"x": range(100), "y": range(0, 200, 2)}).write_csv("t.csv")
    whytree("fit t.csv --target y --keep x --no-prune -o m")
    whytree("predict m t.csv --remedies --to 100 -o out.csv")
    lines = pl.read_csv("out.csv")["remedy"]
    assert [lines[0], lines[50], lines[99]] == [
        "change x from 0 to 50: y = 100",
        None,
        "change x from 99 to 50: y = 100",
    ]
    for line, message in {
        "predict m t.csv --remedies": "say with --to which number",
        "predict m t.csv --to 3": "--to needs --remedies",
        "predict m t.csv --remedies --to 3 --keep z": 'no column "z"',
        "fit t.csv --target y --keep x --fixed z": 'no column "z"',
    }.items():
        status, out, err = whytree(line)
        assert (status, out) == (2, "") and message in err


@MODELS
def test_similar_cases_share_the_most_leaves(make):
    X, y = workers(300)
    model = make().fit(X, y)
    leaves = model.apply(X).reshape(300, -1)
    for place in range(4):
        cases = model.similar(X[place], X, most=8, y=y)
        shared = (leaves == leaves[place]).sum(axis=1)
        assert [case.shared for case in cases] == shared[[case.row for case in cases]].tolist()
        assert [case.shared for case in cases] == sorted(shared, reverse=True)[:8]
        assert cases[0].row == place and all(case.outcome == y[case.row] for case in cases)
    assert len(model.similar(X[0], X.head(3))) == 3


def test_in_one_tree_ties_go_to_the_shared_path_and_then_to_the_closer_case():
    X = np.array(list(itertools.product(range(8), [0, 100])), float)
    model = DecisionTreeClassifier(prune=False).fit(X, X[:, 0] // 2)
    assert [case.row for case in model.similar([3, 100], X, most=9)] == [7, 6, 5, 4, 3, 2, 1, 0, 9]


def test_why_shows_past_cases_but_not_the_row_itself(whytree):
    X, y = workers(300)
    X.with_columns(y=pl.Series(y).scatter(1, None)).write_csv("past.csv")
    X.head(2).write_csv("new.csv")
    whytree("fit past.csv --target y -o m")
    nearest = [case.row + 1 for case in load("m").similar(X[0], X, most=7) if case.row != 1]
    for files, expected in {
        "past.csv": nearest[1:6],
        "past.csv --cases past.csv": nearest[1:6],
        "new.csv --cases past.csv": nearest[:5],
        "new.csv": [],
    }.items():
        cases = json.loads(whytree(f"why m {files} --row 1 --json").out)["similar"]
        assert [(case["row"], case["outcome"]) for case in cases] == [(row, y[row - 1]) for row in expected]
    assert 2 not in [
        case["row"] for case in json.loads(whytree("why m new.csv --row 2 --cases past.csv --json").out)["similar"]
    ]


def test_importance_names_stand_ins_and_shuffles_them_together(tmp_path):
    random = np.random.default_rng(0)
    length, other, kind = random.random(1200), random.random(1200), random.integers(0, 5, 1200)
    X = pl.DataFrame(
        {
            "cm": length,
            "other": other,
            "<in>": length / 2.54,
            "code": kind * 3 % 5,
            "kind": [*map("abcde".__getitem__, kind)],
        }
    )
    y = length + 0.3 * (kind == 2) + 0.1 * other > 0.6
    model = RandomForestClassifier(20, max_features=1).fit(X[:600], y[:600])
    X, y = X[600:], y[600:]
    found = model.importance(X, y)
    assert [set(each.columns) for each in found.stand_ins] == [{"cm", "<in>"}, {"code", "kind"}]

    def brier(rows):
        return np.mean((model.predict_proba(rows)[:, 1] - y) ** 2)

    shuffled = [brier(X.with_columns(pl.col("cm", "<in>").gather(random.permutation(600)))) for _ in range(10)]
    assert found.stand_ins[0].importance == pytest.approx((np.mean(shuffled) - brier(X)) / y.var(), rel=0.05)
    assert "stand in for each other" in str(found) and json.dumps(found.to_dict())
    model.report(tmp_path / "r.html", X, y)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "stand in for each other" in page and "<in>" not in page


def test_a_group_whose_columns_are_blank_together_is_still_full():
    X = np.eye(3)[np.arange(90) % 3]
    y = X[:, 1].copy()
    X[::10] = np.nan
    assert DecisionTreeClassifier().fit(X, y).model_.training.one_hot.get() == (((0, 1, 2), True),)
