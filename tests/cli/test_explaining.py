"""why, rules, importance, report, and predict's reasons."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import orders

import whytree as library

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(params=["--target species", "--target species --forest", "--target body_mass_g"])
def model(request, whytree):
    whytree(f"fit {request.param} -o m", PENGUINS)
    return library.load("m")


def test_why_gives_what_the_library_does(whytree, model):
    table = library.read_table(PENGUINS)
    row = table[2]
    status, out, _ = whytree("why m --row 3 --keep island", PENGUINS)
    assert status == 0
    assert out.startswith(f"{model.explain(row)[0]}\n\n{model.what_if(row, keep=['island'], X=table)}\n\nThe most")
    typed = [f"--set={name.upper()}={row[name][0]}" for name in model.feature_names_in_]
    expected = f"{model.explain(row)[0]}\n\n{model.what_if(row, keep=['island'])}\n"
    assert whytree("why m --keep island", *typed).out == expected
    changed = json.loads(whytree("why m --row 3 --set flipper_length_mm=230 --json", PENGUINS).out)
    assert changed.pop("what_if") and changed.pop("similar")
    assert changed == model.explain(row.with_columns(flipper_length_mm=230))[0].to_dict()


def test_dates_and_words_are_explained_as_in_the_library(whytree):
    X, _, y = orders(in_order=False)
    X.with_columns(y=y).write_csv("orders.csv")
    whytree("fit orders.csv --target y --no-time --max-leaf-nodes 16 -o m")
    model = library.load("m")
    row = X.filter(pl.col("remark").str.contains(" stale "))[0]
    number = 1 + X["remark"].to_list().index(row["remark"][0])
    texts = []
    for setting, edited in (
        ("price=0", row.with_columns(price=0)),
        ("remark=fine", row.with_columns(remark=pl.lit("fine"))),
    ):
        texts.append(whytree(f"why m orders.csv --row {number} --set {setting}").out)
        assert texts[-1].startswith(f"{model.explain(edited)[0]}\n\n{model.what_if(edited, X=X)}\n\n")
    assert 'contains "stale"' in texts[0] and 'contains "stale"' not in texts[1]

    whytree("predict m orders.csv --reasons --shap -o out.csv")
    out = pl.read_csv("out.csv")
    assert 'contains "stale"' in out["reasons"][number - 1] and "weekday of when is" in out["reasons"][number - 1]
    np.testing.assert_allclose(out.select(f"shap_{name}" for name in X.columns), model.shap_values(X), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--row 0", "has 344 rows; choose one with --row"),
        ("", "has 344 rows; choose one with --row"),
        ("--row 1 --set islnd=Dream", 'did you mean "island"'),
        ("--row 1 --set island", "COLUMN=VALUE"),
        ("--row 1 --set bill_length_mm=long", 'should hold numbers, but has "long"'),
        ("--row 1 --to Emperor", 'no class "Emperor"'),
        ("--row 1 -o path.png", "end the name with .svg"),
    ],
)
def test_whys_mistakes(whytree, options, message):
    whytree("fit --target species -o m", PENGUINS)
    status, out, err = whytree(f"why m {options}", PENGUINS)
    assert (status, out) == (2, "") and message in err


def test_predict_adds_reasons_and_shap_values(whytree, model):
    whytree("predict m --reasons --shap -o out.csv", PENGUINS)
    out, table = pl.read_csv("out.csv"), library.read_table(PENGUINS)
    for line, explanation in zip(out["reasons"], model.explain(table), strict=True):
        assert explanation.evidence in line and all(caution.text in line for caution in explanation.cautions)
        assert all(f"{reason.column} is" in line for reason in explanation.reasons)
    values = model.shap_values(table)
    if values.ndim == 3:
        values = values[np.arange(len(out)), :, model.predict_proba(table).argmax(axis=1)]
    np.testing.assert_array_equal(out.select("^shap_.*$").to_numpy(), values)


def test_rules_importance_and_report(whytree, model):
    assert whytree("rules m").out == f"{model.rules()}\n"
    assert json.loads(whytree("rules m --json").out) == model.rules().to_dicts()
    target = model.model_.outcome.name
    table = library.read_table(PENGUINS).drop_nulls(target)
    assert json.loads(whytree("importance m --json", PENGUINS).out)["importance"] == model.importance(
        table, table[target]
    )
    assert whytree("report m", PENGUINS).status == 0
    assert "penguins.csv" in Path("report.html").read_text("utf-8")
