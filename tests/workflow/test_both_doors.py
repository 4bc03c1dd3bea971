"""The library and the command give the same model, scores and notes for the same table."""

import datetime as dt
import json
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import mixed

from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
    read_table,
)


@contextmanager
def notes_of_the_library():
    notes = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    notes.extend(dict.fromkeys(str(warning.message) for warning in caught))


def notes_in(ran):
    return [line.removeprefix("note: ") for line in ran.err.splitlines() if line.startswith("note: ")]


def sound(classify, seed=0):
    X, classes, numbers = mixed(400, seed)
    return X.with_columns(y=classes if classify else numbers)


# Each makes a table with one trap, and gives the words of the note that it must get.
TRAPS = {
    "none": (lambda table: table, None),
    "leak": (lambda table: table.with_columns(refund=pl.col("y").rank("dense") / 3), "gives the target away"),
    "copies": (lambda table: pl.concat([table, table[::2]]), "200 rows repeat"),
}


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DecisionTreeClassifier(), ""),
        (DecisionTreeRegressor(), ""),
        (RandomForestClassifier(24, oob_score=True), "--forest --trees 24"),
        (RandomForestRegressor(24, oob_score=True), "--forest --trees 24"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_the_same_model_scores_and_notes(whytree, model, options, trap):
    classify = "Classifier" in type(model).__name__
    with_trap, words = TRAPS[trap]
    with_trap(sound(classify)).write_csv("train.csv")
    with_trap(sound(classify, seed=1)).with_columns(pl.col("size") * 9).write_csv("new.csv")

    fitted = whytree(f"fit train.csv --target y -o command.whytree --json {options}")
    with notes_of_the_library() as notes:
        table = read_table("train.csv")
        model.fit(table.drop("y"), table["y"]).save("library.whytree")
    assert Path("library.whytree").read_bytes() == Path("command.whytree").read_bytes()
    assert model.model_.score.value == json.loads(fitted.out)["score"]
    assert notes == notes_in(fitted)
    assert [words in note for note in notes if "for later ones" not in note] == ([True] if words else [])

    predicted = whytree("predict command.whytree new.csv -o out.parquet")
    evaluated = whytree("evaluate command.whytree new.csv --json")
    with notes_of_the_library() as notes:
        new = read_table("new.csv")
        assert model.predict(new).tolist() == pl.read_parquet("out.parquet")["prediction"].to_list()
        assert model.score(new, new["y"]) == json.loads(evaluated.out)["accuracy" if classify else "r2"]
    assert notes == notes_in(predicted) == notes_in(evaluated)
    assert trap == "leak" or "outside the training range" in notes[-1]


@pytest.mark.parametrize(
    ("name", "values", "what"),
    [
        ("n", np.arange(400), "a row number"),
        ("customer_id", np.arange(400) * 7 % 401, "an ID"),
        ("code", [f"C{number}" for number in range(400)], "an ID"),
        ("remark", [f"seen on day {number}" for number in range(400)], "free text"),
    ],
)
def test_the_command_leaves_an_id_out_and_the_library_warns_of_it(whytree, name, values, what):
    table = sound(True).with_columns(pl.Series(name, values))
    table.write_csv("t.csv")
    assert f'Left out "{name}" ({what})' in whytree("fit t.csv --target y").err
    assert not notes_in(whytree(f"fit t.csv --target y --keep {name}"))
    with notes_of_the_library() as notes:
        model = DecisionTreeClassifier().fit(table.drop("y"), table["y"])
    assert name in model.feature_names_in_ and [note.split(" can teach")[0] for note in notes] == [f'"{name}" ({what})']


def test_a_model_from_the_library_remembers_how_its_file_was_written(whytree):
    rows = [f"{day}/03/2024;{day},5;{'late' if day > 15 else 'early'}" for day in range(1, 29)]
    Path("train.csv").write_text("\n".join(["posted;litres;y", *rows]))
    Path("new.csv").write_text("posted;litres\n04/03/2024;1,250\n03/04/2024;20,500\n")
    table = read_table("train.csv")
    DecisionTreeClassifier().fit(table.drop("y"), table["y"]).save("m")
    model = load("m")
    with notes_of_the_library():
        assert model.read_table("new.csv").rows() == [(dt.date(2024, 3, 4), 1.25), (dt.date(2024, 4, 3), 20.5)]
        typed = {"posted": ["04/03/2024", "03/04/2024"], "litres": ["1,250", "20,500"]}
        assert model.predict(typed).tolist() == ["early", "late"]
    assert [line.split(";")[2] for line in whytree("predict m new.csv").out.split()[1:]] == ["early", "late"]


def test_files_that_disagree_leave_nothing_to_remember(tmp_path):
    for name, date in {"british.csv": "25/03/2024", "american.csv": "03/25/2024"}.items():
        (tmp_path / name).write_text(f"shipped,y\n{date},a\n01/01/2024,b\n")
        table = read_table(tmp_path / name)
    assert DecisionTreeClassifier().fit(table.drop("y"), table["y"]).model_.training.conventions.day_first is None


@pytest.mark.parametrize("rows", [1, 50, 5000])
@pytest.mark.parametrize(
    "model", [DecisionTreeRegressor(max_depth=2), RandomForestRegressor(3, max_depth=2, max_features=None)], ids=str
)
def test_the_library_warns_of_values_out_of_range_in_any_number_of_rows(model, rows):
    X = np.random.default_rng(0).random((5000, 2))
    model.fit(X, X[:, 0])
    for shift, expected in ([0, 0], 0), ([0, 9], 0), ([9, 0], 1):  # the second column is not used
        with notes_of_the_library() as notes:
            model.predict(X[:rows] + shift)
        assert len(notes) == expected


@pytest.mark.parametrize(("max_features", "min_samples_leaf"), [("sqrt", 0.05), (0.5, 3), (1, 1)])
def test_sizes_and_threads_are_given_as_in_python(whytree, max_features, min_samples_leaf):
    table = sound(classify=True)
    table.write_parquet("t.parquet")
    options = f"--max-features {max_features} --min-samples-leaf {min_samples_leaf} --n-jobs -1"
    assert whytree(f"fit t.parquet --target y -o m {options}").status == 0
    model = DecisionTreeClassifier(max_features=max_features, min_samples_leaf=min_samples_leaf)
    assert load("m").to_text() == model.fit(table.drop("y"), table["y"]).to_text()
