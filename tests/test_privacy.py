"""What a model file and a report do not say about people."""

import calendar
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from samples import ESTIMATORS

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, load

PEOPLE = {
    "email": lambda number: f"person{number}@example.org",
    "who": lambda number: f"Person{number} Example",
    "customer_id": lambda number: f"person{number}",
    "x": lambda number: f"person{number}",
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("dtype", [str, "category", pd.CategoricalDtype(ordered=True)], ids=str)
def test_a_column_that_no_split_uses_leaves_no_names(kind, dtype, tmp_path):
    X = pd.DataFrame(
        {"age": np.arange(500), "email": pd.Series(map(PEOPLE["email"], np.arange(500) * 7 % 500), dtype=dtype)}
    )
    y = (X["age"] > 250).astype(int)
    model = kind(**{"max_features": None, "splitter": "best"} if "Forest" in kind.__name__ else {}).fit(X, y)
    model.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        saved = b"".join(map(archive.read, archive.namelist()))
    for content in (saved, pickle.dumps(model), model.to_onnx().SerializeToString(), model.to_python().encode()):
        assert b"example.org" not in content
    copy = load(tmp_path / "m")
    assert (copy.predict(X.assign(email="someone new")) == model.predict(X)).all()
    # It still knows its training rows, and a part of them, so that it is never judged on those.
    assert copy.model_.learned_from(copy.model_.table_for(X, 1, every_column=True), 1)
    assert copy.importance(X[::2], y[::2]).source != "held-out"
    assert copy.importance(X.assign(email="someone new"), y).source == "held-out"


def test_a_model_with_no_split_names_nobody():
    model = DecisionTreeClassifier().fit({"email": [*map(PEOPLE["email"], range(100))]}, np.arange(100) % 2)
    assert model.get_n_leaves() == 1 and b"example.org" not in model.to_onnx().SerializeToString()


@pytest.mark.parametrize(
    ("heading", "count"), [("email", 500), ("email", 8), ("who", 10), ("customer_id", 10), ("x", 60)]
)
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(prune=False),
        DecisionTreeRegressor(prune=False, multiway=True),
        RandomForestClassifier(20),
    ],
    ids=str,
)
def test_a_report_names_only_those_that_six_rows_have(heading, count, model, tmp_path):
    people = np.append(np.repeat(np.arange(count), 3), [0] * 3)
    X, y = {heading: [*map(PEOPLE[heading], people)]}, people % 2
    model.fit(X, y).report(tmp_path / "r.html", X, y, rows=20)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert set(re.findall(r"(?i)person(\d+)", page)) <= {"0"}
    if isinstance(model, DecisionTreeClassifier):
        assert re.search(r"(?i)person0\b", page) and "rare value" in page


def test_nor_does_it_name_rare_classes_that_could_be_people(tmp_path):
    people = np.append(np.repeat(np.arange(8), 3), [0] * 20)
    X, y = {"desk": people}, [*map(PEOPLE["email"], people)]
    DecisionTreeClassifier(prune=False).fit(X, y).report(tmp_path / "r.html", X, y, rows=5)
    assert set(re.findall(r"person(\d+)", (tmp_path / "r.html").read_text("utf-8"))) == {"0"}


@pytest.mark.parametrize(
    ("heading", "rows"), [("x", [20] * 35 + [2] * 25), ("x", [3] * 8), ("doctor", [3] * 4), ("姓名", [3] * 4)]
)
def test_frequent_values_do_not_expose_the_rare_ones(heading, rows, tmp_path):
    people = np.repeat(np.arange(len(rows)), rows)
    X, y = {heading: [*map(PEOPLE["x"], people)]}, people >= len(rows) - 2
    DecisionTreeClassifier(prune=False).fit(X, y).report(tmp_path / "r.html", X, y, rows=20)
    named = re.findall(r"person(\d+)", (tmp_path / "r.html").read_text("utf-8"))
    assert all(rows[int(person)] >= 6 for person in named)


def test_a_small_table_keeps_the_names_of_its_kinds(tmp_path):
    X, y = {"month": calendar.month_name[1:], "sky": ["sunny", "rain"] * 6}, np.arange(12) < 3
    DecisionTreeClassifier(prune=False).fit(X, y).report(tmp_path / "r.html", X, y, rows=5)
    assert not re.search(
        r"is a rare value|\d rare values|hasRareValues.:true", (tmp_path / "r.html").read_text("utf-8")
    )
