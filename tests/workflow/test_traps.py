"""What fit and predict warn of."""

import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeWarning, load
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.kernels.checks.leaks import BUCKET, MAX_BUCKETS, SampledRows, measure_columns
from whytree.table.frames import frame_of, training_table


def noisy(rows=600, seed=0):
    random = np.random.default_rng(seed)
    table = pl.DataFrame({name: random.normal(size=rows) for name in "abc"})
    return table.with_columns(y=pl.col("a") + 1.5 * random.normal(size=rows) > 0)


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("y").cast(int),
        pl.when("y").then(pl.col("b").abs()).otherwise(0),
        pl.when("y").then("c"),
        pl.format("code {}", 2 * (pl.int_range(600) % 40) + pl.col("y")),
    ],
)
def test_a_column_that_gives_the_class_away_is_named(whytree, leak):
    noisy().with_columns(refund=leak).write_csv("t.csv")
    assert 'note: "refund" gives the target away' in whytree("fit t.csv --target y").err


def test_a_column_that_gives_the_number_away_is_named(whytree):
    noisy().with_columns(tax=(pl.col("b") * 3).exp().round(3), near=pl.col("b") + pl.col("c") / 3).write_csv("t.csv")
    assert 'note: "tax" gives the target away' in whytree("fit t.csv --target b").err


@pytest.mark.parametrize(
    "table",
    [
        noisy(),
        noisy().with_columns(strong=pl.col("b") + 3 * pl.col("y")),
        noisy().with_columns(pl.col("a", "b", "c") > 0),
        noisy().with_columns(y=pl.int_range(600) % 50 == 0),
    ],
)
def test_a_sound_table_gets_no_note(whytree, table):
    table.write_csv("t.csv")
    assert "note:" not in whytree("fit t.csv --target y").err


def test_a_class_with_too_few_rows_is_named(whytree):
    noisy().with_columns(
        y=pl.when(pl.int_range(600) < 3).then(pl.lit("maybe")).otherwise(pl.col("y").cast(str))
    ).write_csv("t.csv")
    assert 'too few rows to score the class "maybe" (3 rows)' in whytree("fit t.csv --target y").err


@pytest.mark.parametrize("model", ["", "--no-prune", "--forest"])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_score_keeps_copies_or_groups_on_one_side(whytree, model, grouped):
    table = pl.concat([noisy().with_columns(customer=pl.int_range(600))] * 4).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(pl.col("b") + pl.int_range(2400) * 1e-9) if grouped else table.drop("customer")
    table.write_csv("t.csv")
    noisy(5000, seed=1).write_csv("new.csv")
    _, out, err = whytree(f"fit t.csv --target y -o m --json {model} {'--group customer' * grouped}")
    shown, true = json.loads(out)["score"], json.loads(whytree("evaluate m new.csv --json").out)["accuracy"]
    assert shown == pytest.approx(true, abs=0.05) and "customer" not in load("m").feature_names_in_
    assert ("1,800 rows repeat" in err) != grouped
    whytree("report m t.csv")
    assert f"<b>{shown:.1%}</b>" in Path("report.html").read_text("utf-8")
    if not (grouped or model):  # unless a group is named, only the score changes
        assert load("m").to_text() == DecisionTreeClassifier().fit(table.drop("y"), table["y"]).to_text().replace(
            "False", "false"
        )


def test_a_forest_draws_whole_groups():
    X, groups = np.arange(60.0)[:, None], np.random.default_rng(0).integers(0, 12, 60)
    forest = RandomForestClassifier(10, min_samples_leaf=1).fit(X, np.arange(60), groups=groups)
    for tree in forest.model_.trees:
        times = tree.weights[0]
        assert all(len(set(times[groups == group])) == 1 for group in range(12))
        assert sum(times[groups == group][0] for group in range(12)) == 12


def test_predict_says_when_many_values_are_new(whytree):
    noisy().write_csv("t.csv")
    whytree("fit t.csv --target y -o m")
    for table, note in (
        (noisy(seed=1), ""),
        (
            noisy(seed=1).with_columns(pl.col("a") * 100),
            'outside the training range, where a model only guesses: "a" (5',
        ),
        (noisy(seed=1).with_columns(a=None), 'far more cells are blank than in training, in "a"'),
    ):
        table.write_csv("new.csv")
        err = whytree("predict m new.csv").err
        assert note in err and bool(err) == bool(note)


def test_thousands_of_classes_are_probably_a_mistake():
    with pytest.warns(WhytreeWarning, match="2,000 classes; so many usually mean that the wrong column"):
        DecisionTreeClassifier(max_depth=1).fit(np.zeros((4000, 1)), np.arange(4000) % 2000)


def test_copies_that_cross_groups_are_kept_together_too(whytree):
    table = pl.concat([noisy()] * 2).with_columns(shop=pl.int_range(1200) // 3, order=pl.int_range(1200) + 5000)
    table.write_csv("t.csv")
    _, out, err = whytree("fit t.csv --target y --forest --group shop --json")
    assert json.loads(out)["score"] < 0.72 and "600 rows repeat" in err and "gives the target away" not in err


def coded(X):
    return encode(training_table(frame_of(X), None, 1), 1)


@pytest.mark.parametrize("levels", [2, 30, 700, 3000])
def test_the_losses_of_neighbours_are_those_of_a_sort(levels):
    random = np.random.default_rng(levels)
    values = np.where(random.random(1500) < 0.05, np.nan, random.integers(0, levels, 1500))
    sample = SampledRows(np.arange(1500), random.integers(0, 3, 1500).astype(float), np.inf)
    results = np.empty((1, 3))
    measure_columns(coded(values[:, None]).codes, sample, np.empty(MAX_BUCKETS, BUCKET), results)
    assert sorted(sample.rows) == [*range(1500)] != sample.rows.tolist()
    order = np.argsort(values[sample.rows], kind="stable")
    ordered = np.nan_to_num(values[sample.rows][order], nan=levels)
    differ = np.diff(sample.answers[order]) != 0
    tied = np.diff(ordered) == 0
    counts = tied | ~(np.append(tied[1:], False) & np.append(False, tied[:-1]))
    assert results[0].tolist() == [differ.sum(), differ[counts].sum(), counts.sum()]


@pytest.mark.parametrize("noise", [0, 0.2])
def test_rows_that_repeat_naturally_are_no_copies(noise):
    random = np.random.default_rng(0)
    shops = random.integers(0, 50, 1000)
    answers = (shops % 2) ^ (random.random(1000) < noise)
    assert copies_in(coded(np.eye(50)[shops]), answers, None) is None


@pytest.mark.parametrize("levels", [4, 10**6])
def test_copies_are_found_among_a_few_values_or_many(levels):
    random = np.random.default_rng(0)
    X = random.integers(0, levels, (500, 20))
    rows = random.permutation(np.tile(np.arange(500), 2))
    copies = copies_in(coded(X[rows]), random.integers(0, 2, 500)[rows], None).groups
    assert len(set(copies)) == len(set(zip(copies, rows, strict=True))) == 500


def test_a_blank_target_hides_no_row_number_and_moves_no_row(whytree):
    rows = pl.int_range(600)
    table = noisy().with_columns(pl.when(rows != 5).then("y"), obs=rows + 1, w=pl.when(rows == 9).then(-1).otherwise(1))
    table.write_csv("t.csv")
    assert '"obs" (a row number)' in whytree("fit t.csv --target y").err
    assert "is -1 in row 10" in whytree("fit t.csv --target y --weight w").err


def test_a_class_for_each_row_makes_no_column_a_leak(whytree):
    pl.concat([noisy(40).with_columns(y=pl.format("c{}", pl.int_range(40)))] * 5).write_csv("t.csv")
    assert "target away" not in whytree("fit t.csv --target y").err


def test_copies_that_link_all_the_groups_are_named(whytree):
    pl.concat([noisy()] * 2).with_columns(shop=pl.int_range(1200) % 7).write_csv("t.csv")
    assert "copies in other groups" in whytree("fit t.csv --target y --group shop").err


def test_classes_too_large_for_an_integer(whytree):
    noisy().with_columns(pl.col("y") * 1e30).write_csv("t.csv")
    assert whytree("fit t.csv --target y").status == 0


def test_a_file_with_no_header_may_lack_its_target_even_if_its_last_column_was_left_out(whytree):
    rows = [f"{int(number > 20)},{number},{number % 3},7" for number in np.arange(40) * 7 % 41]
    Path("t.csv").write_text("\n".join(rows))
    Path("new.csv").write_text("\n".join(row.partition(",")[2] for row in rows))
    whytree("fit t.csv --no-header --target column_1 --drop column_4 -o m")
    whytree("predict m new.csv --no-header -o out.parquet")
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == [int(row[0]) for row in rows]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("rows", [400, 3000])
def test_a_constraint_that_the_rows_go_against_is_named_with_its_class(rows, is_sparse):
    random = np.random.default_rng(0)
    X = random.random((rows, 3))
    y = np.where(X[:, 1] + 0.3 * random.normal(size=rows) > 0.5, "bad", "good")
    X = sparse.csr_array(X) if is_sparse else X
    with pytest.warns(WhytreeWarning, match='against the constraint on "x1"; constraints are on the chance of "good"'):
        DecisionTreeClassifier(monotonic_cst=[0, 1, 1]).fit(X, y)
    with warnings.catch_warnings(action="error"):
        DecisionTreeClassifier(monotonic_cst=[1, -1, -1]).fit(X, y)


def test_names_in_an_unnamed_first_column_are_left_out_though_they_share_words(whytree):
    names = [
        f"{first} {last}"
        for first in "Al Bo Cy Di Ed Flo Gus".split()
        for last in "Ash Oak Elm Fir Yew Bay Box".split()
    ]
    Path("t.csv").write_text(",x,y\n" + "".join(f"{name},{row % 5},{row % 2}\n" for row, name in enumerate(names)))
    assert 'Left out "column_1" (an ID)' in whytree("fit t.csv --target y").err


def test_a_code_for_a_missing_target_is_named_but_real_negative_numbers_are_not():
    random = np.random.default_rng(0)
    X = random.random((200, 2))
    y = 10 * random.random(200)
    with pytest.warns(WhytreeWarning, match="the target is -200 in 40 rows") as caught:
        DecisionTreeRegressor().fit(X, np.where(np.arange(200) % 5, y, -200))
    assert {warning.filename for warning in caught} == {__file__}
    with warnings.catch_warnings(action="error"):
        for sound in (np.maximum(y - 5, -3), np.where(y < 2, -1, y), np.sign(y - 5)):
            DecisionTreeRegressor().fit(X, sound)
