"""fit, predict, evaluate and show, as a user types them."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer
from samples import arrays, mixed

import whytree as library
from whytree.cli import app


@pytest.fixture
def people(whytree):
    X, classes, numbers = mixed(400)
    ids = {"id": np.arange(1, 401), "name": [f"Person, no. {n}" for n in range(400)]}
    table = pl.DataFrame(ids).hstack(X.with_columns(pl.col("grade").cast(pl.String))).with_columns(kind=classes)
    table.write_csv("people.csv")
    table.drop("kind").with_columns(pay=numbers).write_parquet("pay.parquet")
    return table


def rows_of(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


def test_fit_says_what_it_read_and_prints_the_tree_and_a_fair_score(whytree, people):
    status, out, err = whytree("fit people.csv --target kind -o m")
    model = library.load("m")
    assert status == 0
    assert "Read 400 rows and 10 columns from people.csv: 5 text, 3 numeric, 1 true/false, 1 date. Blanks in" in err
    assert 'Left out "id" (a row number) and "name" (free text)' in err
    assert 'Task: classification of "kind" into "a", "b" and "c"' in err
    assert "all rows  [400 rows: a=120, b=160, c=120]" in out
    assert f"Accuracy {model.model_.score.value:.1%} on 400 rows (cross-validation); always guessing" in out
    assert "the commonest class gets 40.0%" in out
    assert out.split("\n\n")[:2] == whytree("show m").out.split("\n\n")[:2]


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("", library.DecisionTreeClassifier()),
        ("--forest", library.RandomForestClassifier()),
        (
            "--criterion gini --max-depth 3 --balanced",
            library.DecisionTreeClassifier(criterion="gini", max_depth=3, class_weight="balanced"),
        ),
        ("--forest --trees 7 --seed 3 --voting hard", library.RandomForestClassifier(7, random_state=3, voting="hard")),
    ],
)
def test_the_command_and_the_library_learn_and_predict_alike(whytree, people, options, estimator):
    whytree(f"fit people.csv --target kind -o m {options}")
    table = library.read_table("people.csv")
    estimator.fit(table.drop("id", "name", "kind"), table["kind"])
    assert arrays(library.load("m")) == arrays(estimator)
    predicted = pl.read_csv(whytree("predict m people.csv").out.encode())
    assert predicted["prediction"].to_list() == estimator.predict(table).tolist()
    assert (predicted.select("^probability_.*$").to_numpy() == estimator.predict_proba(table)).all()


def test_json_and_the_options_that_override_what_was_inferred(whytree, people):
    def fit(options):
        return json.loads(whytree(f"fit --json {options}").out)

    result = fit("pay.parquet --target PAY --forest --keep id --drop size --category count")
    assert [result[key] for key in ("rows", "columns", "task", "score_source")] == [400, 10, "regression", "out-of-bag"]
    assert result["leaves"] > 1000
    assert 0 < result["score"] < 1
    assert (result["features"]["id"], result["features"]["count"], "size" in result["features"]) == (
        "number",
        "category",
        False,
    )
    assert fit("people.csv --target count")["task"] == "classification"
    assert fit("people.csv --target count --task regression")["task"] == "regression"


def test_fit_shows_other_sizes_of_a_tree_and_what_a_forest_chose(whytree, people):
    result = json.loads(whytree("fit people.csv --target kind --json").out)
    sizes = [other["leaves"] for other in result["other_sizes"]]
    assert min(sizes) < result["leaves"] < max(sizes)
    assert f"{result['leaves']} (this)" in whytree("fit people.csv --target kind").out
    out, model = whytree("fit people.csv --target kind --forest -o m").out, library.load("m")
    assert (
        f"max_features={model.max_features_}, min_samples_leaf={model.min_samples_leaf_}, splitter={model.splitter_}"
        in out
    )


def test_rows_with_a_blank_target_are_left_out_with_a_note(whytree, people):
    blanks = people["colour"].null_count()
    _, out, err = whytree("fit people.csv --target colour --json")
    assert f'left out {blanks} rows where the target "colour" is blank' in err
    assert json.loads(out)["rows"] == 400 - blanks


def test_the_last_column_is_never_left_out(whytree):
    Path("t.csv").write_text("id,y\n" + "".join(f"{n},{n > 20}\n" for n in range(50)))
    assert "id <= 20 → false" in whytree("fit t.csv --target y").out


def test_evaluate_gives_scikit_learns_figures(whytree, people):
    from sklearn import metrics

    people.head(300).write_csv("old.csv")
    people.tail(100).with_columns(kind=pl.Series(["new", *people["kind"][301:]])).drop("town").write_csv("new.csv")
    whytree("fit old.csv --target kind --drop town --max-depth 4 -o m")
    truth = pl.read_csv("new.csv")["kind"]
    predicted = pl.read_csv(whytree("predict m new.csv").out.encode())["prediction"]
    result = json.loads(whytree("evaluate m new.csv --json").out)
    assert (result["rows"], result["accuracy"], result["training_rows"]) == (
        100,
        metrics.accuracy_score(truth, predicted),
        False,
    )
    assert result["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
    np.testing.assert_allclose(
        np.array([list(result[key].values()) for key in ("precision", "recall")], float), [precision, recall]
    )
    assert "precision  recall" in whytree("evaluate m new.csv").out
    assert "The model learned from these rows" in whytree("evaluate m old.csv").out


def test_evaluate_a_regression(whytree, people):
    whytree("fit pay.parquet --target pay -o m")
    table = pl.read_parquet("pay.parquet")
    model = library.load("m")
    result = json.loads(whytree("evaluate m pay.parquet --json").out)
    assert result["training_score"] == pytest.approx(model.score(table, table["pay"]))
    assert result["r2"] == pytest.approx(model.model_.score.value)


def test_predict_gives_cells_back_as_typed_and_reads_them_with_the_models_types(whytree):
    Path("old.csv").write_text("zip,pay,y\n01234,1.5,a\nN1,2.5,b\n01234,3.5,c\n")
    Path("new.csv").write_text('zip;pay;prediction;\n01234;1,50;=x;"a;b"\n 01234 ;3,5;;\n')
    whytree("fit old.csv --target y -o m")
    assert whytree("predict m new.csv -o out.csv").status == 0
    header, first, second = rows_of(Path("out.csv").read_text(), delimiter=";")
    assert header == ["zip", "pay", "prediction", "", "prediction_2", "probability_a", "probability_b", "probability_c"]
    assert first == ["01234", "1,50", "=x", "a;b", "a", "1,0", "0,0", "0,0"]
    assert second[:5] == [" 01234 ", "3,5", "", "", "c"]
    whytree("predict m new.csv -o out.parquet")
    assert pl.read_parquet("out.parquet")["prediction_2"].to_list() == ["a", "c"]


def test_a_model_remembers_how_its_file_wrote_numbers_and_dates(whytree):
    Path("old.csv").write_text(
        "sum;share;day;y\n950;0,5;13/01/2024;a\n4.500;0,5;13/01/2024;b\n4.500;0,5;13/08/2024;c\n"
    )
    Path("new.csv").write_text("sum;share;day\n4.500;1;01/09/2024\n4.500;1;09/01/2024\n")
    whytree("fit old.csv --target y -o m")
    assert [row[3] for row in rows_of(whytree("predict m new.csv").out, delimiter=";")[1:]] == ["c", "b"]


def test_users_text_stays_text(whytree):
    Path("t.csv").write_text("x\x1b[2J,y\n1,=1+1\n2,-5\n3,@b\x07\n")
    _, out, err = whytree("fit t.csv --target y -o m")
    assert not {"\x1b", "\x07"} & set(out + err + whytree("evaluate m t.csv").out)
    assert [row[2] for row in rows_of(whytree("predict m t.csv").out)[1:]] == ["'=1+1", "-5", "'@b\x07"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit peopel.csv --target kind", 'there is no file peopel.csv; did you mean "people.csv"?'),
        ("fit people.csv --target knid", 'people.csv has no column "knid"; did you mean "kind"?'),
        ("fit people.csv --target kind --drop sise", 'did you mean "size"?'),
        ("fit people.csv --target name", "looks like an ID or free text"),
        ("fit people.csv --target kind --task regression", '"kind" should hold numbers'),
        ("fit people.csv", "Missing option '--target'"),
        ("fit people.csv --target kind --forset", "--forest"),
        ("fit people.csv --target kind --trees 5", "needs --forest"),
        ("fit people.csv --target kind --max-depth 0", "Invalid value for '--max-depth'"),
        ("fit people.csv --target kind --forest --no-prune", "--no-prune is for a single tree"),
        ("fit people.csv --target kind --category size --number size", '"size" cannot be both --category and --number'),
        ("fit people.csv --target kind -o people.csv", "would overwrite an input"),
        ("fit people.csv --target kind -o nowhere/m", "there is no folder nowhere"),
        ("fit pay.parquet --target pay --criterion gini", "--criterion gini is for classes"),
        ("fit empty.csv --target y", "empty.csv is empty"),
        ("fit header.csv --target y", "header.csv has no rows"),
        ("fit same.csv --target y", 'the target "y" is "a" in every row'),
        ("fit . --target y", "is a directory"),
        ("fit m --target y", "not an Excel workbook or a table"),
        ("fti people.csv", "fit"),
        ("predict m same.csv", "missing from same.csv"),
        ("predict m people.csv -o ./people.csv", "would overwrite an input"),
        ("predict m people.csv -o m", "would overwrite an input"),
        ("predict people.csv m", "people.csv is damaged or is not a whytree model"),
        ("evaluate m pay.parquet", 'pay.parquet has no column "kind"'),
        ("evaluate m people.csv -t knid", 'people.csv has no column "knid"'),
        ("why m header.csv", "header.csv has no rows of data"),
        ("regions m people.csv -x size -y size", "name two different columns"),
        ("regions m absent.csv -x size -y count -o p.gif", "cannot write p.gif; end the name with .png"),
        ("demo loans -o picture", "cannot write picture; end the name with .png"),
        ("show cut", "cut is damaged"),
        ("show m --tree 1", "there is no tree 1"),
    ],
)
def test_a_mistake_is_one_sentence_and_changes_no_file(whytree, people, line, message):
    whytree("fit people.csv --target kind -o m")
    for name, content in {
        "empty.csv": b"",
        "header.csv": b"x,y\n",
        "same.csv": b"x,y\n1,a\n2,a\n",
        "cut": Path("m").read_bytes()[:-40],
    }.items():
        Path(name).write_bytes(content)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = whytree(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_each_command_has_an_example(whytree):
    for command in app.registered_commands:
        name = command.callback.__name__
        assert f"Example:\n    whytree {name} " in whytree(f"{name} --help").out


def test_the_reference_has_each_commands_options():
    text = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")
    rows = [line.split("|")[1:3] for line in text.partition("## The command")[2].splitlines() if line.startswith("| `")]
    for name, command in typer.main.get_command(app).commands.items():
        ours = {flag for own in command.params for flag in (*own.opts, *own.secondary_opts) if flag.startswith("-")}
        reads = "those that read a table" if "--sheet" in ours else "-"
        listed = " ".join(flags for flags, users in rows if f"`{name}`" in users or reads in users)
        assert set(re.findall(r"`(-[\w-]+)", listed)) == ours, name


def predicted(whytree, text):
    Path("new.csv").write_text(text)
    status, out, err = whytree("predict m new.csv")
    return [line.split(",")[1] for line in out.splitlines()[1:]] if status == 0 else err


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["Jan-2019", "Feb-2019", "Mar-2019", "Apr-2019"], ["Dec-2018", "2020-01"]),
        (["1000 CC", "1200 CC", "1500 CC", "1975 CC"], ["900 CC", "2000"]),
        (["0.6", "0.7", "5", "6"], ["<0.5", ">9"]),
        (["08:00", "09:00", "15:00", "16:00"], ["7:15", "5:00 PM"]),
    ],
)
def test_new_values_in_a_columns_own_notation(whytree, trained, given):
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(trained, "aabb", strict=True)))
    whytree("fit t.csv --target y -o m")
    assert predicted(whytree, "\n".join(["x", *given])) == ["a", "b"]


def test_another_unit_than_trainings_is_refused(whytree):
    Path("t.csv").write_text("x,y\n10 kg,a\n90 kg,b\n")
    whytree("fit t.csv --target y -o m")
    assert 'should hold numbers, but has "60 lb"' in predicted(whytree, "x\n60 lb\n")


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10"],
        ["01", "1"],
        ["1e3", "1000"],
        ["36 months", "60 months"],
        ["Jan-2019", "Feb-2019"],
        ["<5", "5", "6"],
        ["$5", "€5"],
        ["09:00", "17:30"],
    ],
)
def test_labels_survive_the_trip(whytree, labels):
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(labels)) * 4)
    assert whytree("fit t.csv --target y -o m").status == 0
    assert predicted(whytree, "x\n" + "".join(f"{x}\n" for x in range(len(labels)))) == labels
    assert json.loads(whytree("evaluate m t.csv --json").out)["accuracy"] == 1


def test_a_label_that_the_model_never_saw_is_named(whytree):
    Path("t.csv").write_text("x,y\n1,cat\n2,dog\n")
    Path("new.csv").write_text("x,y\n1,cat\n2,dgo\n")
    whytree("fit t.csv --target y -o m")
    assert 'never saw the class "dgo" (1 row)' in whytree("evaluate m new.csv").err


def test_an_index_that_repeats_is_still_no_data(whytree):
    Path("t.csv").write_text(",x,y\n" + "".join(f"{n % 10},{n % 3},{'ab'[n % 10 > 4]}\n" for n in range(30)))
    assert json.loads(whytree("fit t.csv --target y --json").out)["left_out"] == {"column_1": "an index with no name"}
