"""`evaluate`, against scikit-learn, SciPy and brute force."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import mixed
from scipy import stats
from sklearn import metrics

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeError, load
from whytree.errors import noted
from whytree.workflow.breakdown import breakdown_of


def loans(rows=1500, seed=0, odds=-3.0):
    """A table in which "bad" is rare, with a column "sex" that no model is given."""
    random = np.random.default_rng(seed)
    debt, age = random.normal(size=(2, rows))
    is_bad = random.random(rows) < 1 / (1 + np.exp(-odds - 1.2 * debt + 0.5 * age))
    sex = random.choice(["f", "m"], rows)
    return pl.DataFrame({"debt": debt, "age": age, "sex": sex, "y": np.where(is_bad, "bad", "good")})


def lender(kind=DecisionTreeClassifier, **settings):
    table = loans()
    return kind(**settings).fit(table["debt", "age"], table["y"])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", [{}, {"kind": RandomForestClassifier, "n_estimators": 20}], ids=["ties", "forest"])
def test_two_classes_score_as_in_scikit_learn(model, weighted):
    model = lender(**model).with_threshold("bad", 0.12)
    new = loans(seed=1)
    weights = np.random.default_rng(0).integers(0, 4, len(new)) if weighted else None
    found = model.evaluate(new, new["y"], sample_weight=weights).to_dict()
    is_bad = (new["y"] == "bad").to_numpy()
    chances = model.predict_proba(new)[:, 0]
    repeats = 1 if weights is None else weights
    repeated, repeated_is_bad = np.repeat(chances, repeats), np.repeat(is_bad, repeats)
    expected = {
        "auc": metrics.roc_auc_score(is_bad, chances, sample_weight=weights),
        "average_precision": metrics.average_precision_score(is_bad, chances, sample_weight=weights),
        "brier": 2 * metrics.brier_score_loss(is_bad, chances, sample_weight=weights),
        "log_loss": metrics.log_loss(is_bad, chances, sample_weight=weights),
        "accuracy": metrics.accuracy_score(new["y"], model.predict(new), sample_weight=weights),
        "ks": stats.ks_2samp(repeated[repeated_is_bad], repeated[~repeated_is_bad]).statistic,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["accuracy"] == pytest.approx(model.score(new, new["y"], weights))
    assert found["recall"]["bad"] == pytest.approx(np.mean(repeated[repeated_is_bad] >= 0.12))

    # A row that ties with others counts as their mean.
    tied = pl.DataFrame({"p": repeated, "bad": repeated_is_bad}).sort("p", descending=True)
    caught = np.cumsum(tied.select(pl.col("bad").mean().over("p"))["bad"].to_numpy()) / repeated_is_bad.sum()
    at_tenths = np.interp(np.arange(1, 11) / 10 * len(tied), np.arange(1, len(tied) + 1), caught)
    assert [tenth["caught"] for tenth in found["gains"]] == pytest.approx(at_tenths)


def test_many_classes_are_averaged_over_those_that_are_there():
    X, y, _ = mixed(400)
    model = DecisionTreeClassifier().fit(X.drop("town"), y)
    new, truth, _ = mixed(150, seed=1)
    chances = model.predict_proba(new)
    found = model.evaluate(new, truth).to_dict()
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, chances, multi_class="ovr"))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, chances)) and "thresholds" not in found

    truth = np.where(truth == "b", "unheard of", truth)
    evaluation = noted(model.with_costs({"b": 3}).evaluate, new, truth, "member").result
    aucs = [metrics.roc_auc_score(truth == name, chances[:, place]) for place, name in ((0, "a"), (2, "c"))]
    found = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))
    assert found["auc"] == pytest.approx(np.mean(aucs)) and found["auc_by_class"]["b"] is None
    assert found["gains"] == [] and "unheard of" in str(evaluation)

    only_a = model.evaluate(new, ["a"] * len(new))
    assert only_a.to_dict()["auc"] is None and "AUC needs rows of more than one class" in str(only_a)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_threshold_does_what_its_line_says(n_classes):
    def labelled(table):
        return np.where((table["age"] > 0.3) & (table["y"] == "good") & (n_classes == 3), "old", table["y"])

    model = RandomForestClassifier(20).fit(loans()["debt", "age"], labelled(loans())).with_costs({"bad": 8})
    new = loans(seed=1)
    truth = labelled(new)

    def line_of(ruled):
        given = ruled.predict(new)
        cost = np.mean((given != truth) * np.where(truth == "bad", 8, 1))
        return np.mean(given == "bad"), np.mean(given[truth == "bad"] == "bad"), cost

    lines = model.evaluate(new, truth).to_dict()["thresholds"]
    for line in lines:
        ruled = model if line["in_use"] else model.with_threshold("bad", line["threshold"])
        assert (line["flagged"], line["caught"], line["cost"]) == pytest.approx(line_of(ruled))
    (cheapest,) = (line for line in lines if line["cheapest"])
    assert cheapest["cost"] <= min(line_of(model.with_threshold("bad", p / 100))[2] for p in range(1, 40)) + 1e-12
    assert len(lines) > 5 and sum(line["in_use"] for line in lines) == 1


def test_numbers_score_as_in_scikit_learn_and_scipy():
    old, new = loans(), loans(seed=1)
    model = DecisionTreeRegressor().fit(old[["debt"]], old["debt"] + old["age"])
    truth = (new["debt"] + new["age"]).to_numpy()
    predicted = model.predict(new)
    evaluation = model.evaluate(new, truth, by="sex")
    found = evaluation.to_dict()
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(truth, predicted))
    assert found["r2"] == pytest.approx(metrics.r2_score(truth, predicted)) and "bias" in str(evaluation)
    for group in found["groups"]:
        rows = (new["sex"] == group["group"]).to_numpy()
        assert group["r2"] == pytest.approx(metrics.r2_score(truth[rows], predicted[rows]))
        paired = stats.ttest_rel(predicted[rows], truth[rows]).confidence_interval()
        assert group["intervals"]["bias"] == pytest.approx(list(paired), abs=1e-6)


def test_a_groups_intervals_are_wilsons_and_delongs_and_copies_do_not_narrow_them():
    model = lender().with_costs({"bad": 8})
    new = loans(seed=1)
    women = new.filter(sex="f")
    group = model.evaluate(new, new["y"], by=new["sex"].to_list()).to_dict()["groups"][0]
    assert (group["group"], group["rows"]) == ("f", len(women))
    flagged = stats.binomtest(int((model.predict(women) == "bad").sum()), len(women))
    assert group["intervals"]["flagged"] == pytest.approx(list(flagged.proportion_ci(method="wilson")), abs=1e-6)

    chances = model.predict_proba(women)[:, 0]
    is_bad = (women["y"] == "bad").to_numpy()
    wins = (1 + np.sign(chances[is_bad, None] - chances[~is_bad])) / 2
    error = np.sqrt(sum(means.var() / len(means) for means in (wins.mean(axis=0), wins.mean(axis=1))))
    assert (group["auc"], group["mean_prediction"]) == pytest.approx((wins.mean(), chances.mean()))
    assert np.ptp(group["intervals"]["auc"]) == pytest.approx(2 * 1.96 * error, rel=0.03)

    thrice = pl.concat([new] * 3)
    customers = np.tile(np.arange(len(new)), 3)
    again = model.evaluate(thrice, thrice["y"], "sex", groups=customers).to_dict()["groups"][0]
    for name, interval in group["intervals"].items():
        assert again["intervals"][name] == pytest.approx(interval)


def days(count):
    return [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(count)]


@pytest.mark.parametrize(
    ("values", "first", "n_first", "n_groups"),
    [
        (days(10), "2024-01-01", 1, 10),
        (days(60), "week of 2024-01-01", 7, 9),
        ([day.isoformat() for day in days(366)], "2024-01", 31, 12),
        (days(1000), "2024 Q1", 91, 11),
        (days(3000), "2024", 366, 9),
        (np.arange(1, 1001) * 1.013, "up to 200", 197, 5),
        ([3, 1, None, 1], "1", 2, 3),
        ([f"shop {number % 100:02}" for number in range(300)], "shop 00", 3, 61),
        ([None, None], "(blank)", 2, 1),
    ],
)
def test_dates_and_numbers_are_cut_into_periods_and_bands(values, first, n_first, n_groups):
    _, names, codes = breakdown_of(None, values, len(values))
    assert (names[0], np.sum(codes == 0), len(set(codes))) == (first, n_first, n_groups)


@pytest.mark.parametrize("options", ["", "--forest --trees 24"])
def test_the_command_and_the_library_judge_training_rows_as_fit_did(whytree, options):
    table = loans().with_columns(w=pl.int_range(pl.len()) % 3 + 1)
    table.write_csv("t.csv")
    fitted = json.loads(whytree(f"fit t.csv -t y --drop sex --weight w --cost bad=8 -o m --json {options}").out)
    table = pl.read_csv("t.csv")
    evaluation = load("m").evaluate(table, table["y"], "sex", table["w"])
    found = json.loads(whytree("evaluate m t.csv --by sex --json").out)
    assert found == evaluation.to_dict() and whytree("evaluate m t.csv --by sex").out == f"{evaluation}\n"
    assert (found["source"], found["brier"]) == (fitted["score_source"], pytest.approx(fitted["brier"]))
    (in_use,) = (line for line in found["thresholds"] if line["in_use"])
    assert {name: in_use[name] for name in fitted["rule"]} == pytest.approx(fitted["rule"])
    assert fitted["rare_class"]["top_tenth"] == pytest.approx(found["gains"][0]["caught"])

    both = json.loads(whytree("evaluate m t.csv --threshold bad=0.3 --cost bad=2 --json").out)
    ruled = load("m").with_threshold("bad", 0.3)
    assert both == ruled.evaluate(table, table["y"], sample_weight=table["w"], costs={"bad": 2}).to_dict()


def test_rows_of_no_weight_do_not_shift_the_groups():
    table = loans()
    weights = np.arange(len(table)) % 2
    model = DecisionTreeClassifier().fit(table["debt", "age"], table["y"], weights)
    groups = model.evaluate(table, table["y"], "y", weights).to_dict()["groups"]
    assert [group["true_rate"] for group in groups] == pytest.approx([1, 0])


def test_a_rare_class_leads_wherever_the_score_is_given(whytree):
    loans().write_csv("t.csv")
    fitted = whytree("fit t.csv -t y -o m").out
    caught = json.loads(whytree("evaluate m t.csv --json").out)["gains"][0]["caught"]
    for text in (fitted, whytree("show m").out):
        assert text.index(f'holds {caught:.0%} of the "bad" rows') < text.index("Accuracy") < text.index("--cost")
    assert "in the top tenth" in fitted
    whytree("report m t.csv")
    assert f'<p class="big"><b>{caught:.0%}</b> of the “bad” rows' in Path("report.html").read_text("utf-8")
    assert "the decision rule flags" in whytree("fit t.csv -t y --threshold bad=0.1").out

    loans(odds=0).write_csv("even.csv")
    assert "tenth" not in whytree("fit even.csv -t y").out


def test_mistakes_are_named(whytree):
    Path("t.csv").write_text("x,w,y\n1,1,a\n2,1,b\n3,1,a\n")
    Path("new.csv").write_text("x,w,y\n1,1,\n2,1,b\n3,-1,a\n")
    whytree("fit t.csv -t y --weight w -o m")
    assert "is -1 in row 3" in whytree("evaluate m new.csv").err
    assert 'has no column "sex"' in whytree("evaluate m t.csv --by sex").err
    assert 'has no class "c"' in whytree("evaluate m t.csv --cost c=2").err
    assert "from 0 to 1" in whytree("evaluate m t.csv --threshold a=2").err
    for by, message in (("sex", '"sex" is missing from X'), ([1, 2], "a value for each of 1 row")):
        with pytest.raises(WhytreeError, match=message):
            load("m").evaluate({"x": [2.5]}, ["a"], by)


def test_a_trees_groups_show_what_it_flags_itself_where_other_trees_judge_the_rows():
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=500), "side": np.arange(500) % 2}
    y = random.random(500) < 0.3
    model = DecisionTreeClassifier(max_depth=4, prune=False).fit(X, y).with_threshold(True, 0.3)
    groups = model.evaluate(X, y, by="side").to_dict()["groups"]
    own = [model.predict(X)[side::2].mean() for side in (0, 1)]
    assert [group["flagged_by_model"] for group in groups] == pytest.approx(own)
    assert [group["flagged"] for group in groups] != pytest.approx(own)


def test_new_rows_show_how_often_the_ranges_held(whytree):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(size=600), "noise": random.normal(size=600)})
    table = table.select("x", y=2 * pl.col("x") + pl.col("noise"))
    model = DecisionTreeRegressor().fit(table[:400].select("x"), table["y"][:400])
    new = table[400:].with_columns(pl.col("y") + 1)
    low, high = model.predict_interval(new.select("x")).T
    held = (low <= new["y"].to_numpy()) & (new["y"].to_numpy() <= high)
    assert model.evaluate(new.select("x"), new["y"]).to_dict()["coverage"] == pytest.approx(held.mean())
    assert model.evaluate(table[:400].select("x"), table["y"][:400]).to_dict()["coverage"] is None
    model.save("m")
    new.write_csv("new.csv")
    assert f"hold the true value for {held.mean():.1%} of these rows" in whytree("evaluate m new.csv").out
    assert "--by takes one column" in whytree("evaluate m new.csv --by x --by y").err
