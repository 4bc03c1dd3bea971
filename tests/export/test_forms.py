"""What the exports look like, and the command that writes and checks them."""

import datetime as dt
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import duckdb
import numpy as np
import onnx
import polars as pl
import psycopg
import pytest
from samples import HOSTILE, PLAY, WEATHER, fitted, full_tree, hostile, orders

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeError
from whytree.verify import comparing

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def test_a_trees_sql_reads_like_the_tree():
    query = " ".join(full_tree(WEATHER, PLAY, multiway=True).to_sql().split())
    assert """WHEN x."outlook" IN ('overcast') THEN 'yes'""" in query
    assert """CASE WHEN x."windy" IN ('FALSE') OR x."windy" IS NULL THEN 'yes' ELSE 'no' END""" in query


@pytest.fixture(scope="module")
def tree_of_orders():
    """A tree that asks about a weekday, a time of day and a word, and its table."""
    X, _, _ = orders(zone="Europe/Paris", in_order=False)
    is_stale = X["remark"].str.contains(r"(?i)\bstale\b").fill_null(False)
    X = X.with_columns(pl.col("when").dt.truncate("1h"))
    y = 4 * (X["when"].dt.weekday().to_numpy() > 5) + 2 * (X["when"].dt.hour().to_numpy() < 7) + is_stale.to_numpy()
    return DecisionTreeRegressor(time=None).fit(X, y), X


def test_a_trees_code_names_its_parts_and_words(tree_of_orders):
    model, _ = tree_of_orders
    query = model.to_sql()
    assert """x."weekday of when" IN ('Saturday', 'Sunday')""" in query or "IN ('Monday', 'Tuesday'," in query
    assert re.search(r"""x."time of when" < '0[67]:""", query)
    assert """x."words of remark" LIKE '% stale %'""" in query
    source = model.to_python()
    assert "x['weekday of when'] in {" in source
    assert re.search(r"x\['time of when'\] < time_of_day\('0[67]:", source)
    assert "if 'stale' in x['words of remark']:" in source


def test_parts_and_words_need_only_the_standard_library(tree_of_orders, tmp_path):
    model, X = tree_of_orders
    (tmp_path / "model.py").write_text(model.to_python(), "utf-8")
    program = "import json, model, sys; print([model.predict(row) for row in json.load(sys.stdin.buffer)])"
    command = [sys.executable, "-S", "-c", program]
    ran = subprocess.run(command, cwd=tmp_path, input=X.write_json().encode(), capture_output=True, check=True)
    assert json.loads(ran.stdout) == model.predict(X).tolist()


def test_parts_and_words_need_only_standard_operators(tree_of_orders):
    model, X = tree_of_orders
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    assert [given.name for given in graph.graph.input] == X.columns


@pytest.mark.parametrize("options", ["--to sql", "--to sql --dialect duckdb", "--to python", "--to onnx"])
def test_the_command_checks_parts_and_words_on_a_files_rows(whytree, tree_of_orders, options):
    model, X = tree_of_orders
    model.save("m")
    X.head(50).write_csv("orders.csv")
    status, out, _ = whytree(f"export m {options} -o exported --check orders.csv")
    assert status == 0 and "50 of 50 rows agree" in out


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
@pytest.mark.parametrize("engine", [sqlite3, duckdb])
def test_a_query_reads_a_view_of_text_and_gives_its_columns_first(kind, engine):
    X = {"x": [1, 5, 9, 12, 100, None] * 10, "t": ["a", "b"] * 30}
    model = kind().fit(X, [0, 0, 1, 1, 0, 1] * 10)
    connection = engine.connect(":memory:")
    empty = "''" if engine is sqlite3 else "NULL"
    connection.execute(
        f"""CREATE VIEW "my ""view" AS SELECT '12' AS x, 'b' AS t, 7 AS value UNION ALL SELECT {empty}, 'b', 8"""
    )
    cursor = connection.execute(model.to_sql('main.my "view', engine.__name__.rstrip("3")))
    names = [column[0] for column in cursor.description]
    assert names == ["x", "t", "value", "prediction", "probability_0", "probability_1"]
    assert [row[2:4] for row in cursor.fetchall()] == [(7, 1), (8, 1)]
    connection.execute("CREATE TABLE other (t TEXT)")
    with pytest.raises(engine.Error, match="x"):  # SQLite would take an unknown "x" for a string
        connection.execute(model.to_sql("other", engine.__name__.rstrip("3")))


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
@pytest.mark.parametrize(
    ("engine", "trained", "cell", "meant"),
    [
        *((engine, [1, 2], "' NA'", None) for engine in ("sqlite", "duckdb", "postgresql")),
        *((engine, [1, 2], "'$2'", "fails") for engine in ("sqlite", "duckdb", "postgresql")),
        *((engine, [0, 1], "TRUE", 1) for engine in ("sqlite", "duckdb", "postgresql")),
        *((engine, ["x", "2"], "2.0", "2") for engine in ("sqlite", "duckdb", "postgresql")),
        ("postgresql", [0.7, 0.5], "0.6::real", 0.6),
        *(
            (
                "sqlite",
                [dt.datetime(2024, 1, 1, 12), dt.datetime(2024, 1, 1, 10)],
                f"'2024-01-01 12:00:00{zone}'",
                dt.datetime(2024, 1, 1, 10),
            )
            for zone in ("+02", "+0200", ".5+02:00")
        ),
    ],
)
def test_cells_as_databases_really_hold_them(kind, engine, trained, cell, meant, server):
    model = kind().fit({"x": [trained[0]] * 20 + [trained[1]] * 10}, ["first"] * 20 + ["second"] * 10)
    driver = {"sqlite": sqlite3, "duckdb": duckdb, "postgresql": psycopg}[engine]
    with closing(driver.connect(server if driver is psycopg else ":memory:")) as connection:
        connection.execute(f"CREATE TEMPORARY TABLE t AS SELECT {cell} AS x")
        with pytest.raises(driver.Error, match=r"\$2") if meant == "fails" else nullcontext():
            found = connection.execute(model.to_sql(dialect=engine)).fetchall()[0][1]
    assert meant == "fails" or found == model.predict({"x": [meant]})[0] == ("first" if meant is None else "second")


def test_what_an_engine_cannot_hold_is_refused():
    with pytest.raises(WhytreeError, match='cannot tell the columns "a" and "A" apart'):
        full_tree({"a": [0, 0, 1, 1], "A": [0, 1, 0, 1]}, [0, 1, 1, 0]).to_sql()
    with pytest.raises(WhytreeError, match="at most 1,600 columns; learn it with fewer"):
        full_tree([[0] * 1700, [1] * 1700], [0, 1]).to_sql(dialect="postgresql")
    with pytest.raises(WhytreeError, match="'oracle' is not supported"):
        full_tree([[0], [1]], [0, 1]).to_sql(dialect="oracle")


def test_the_python_file_needs_only_the_standard_library(tmp_path):
    model, X, _ = fitted(RandomForestClassifier)
    (tmp_path / "model.py").write_text(model.to_python(), "utf-8")
    program = "import json, model, sys; print(*[model.predict(row) for row in json.load(sys.stdin)])"
    ran = subprocess.run(
        [sys.executable, "-S", "-c", program], cwd=tmp_path, input=X.write_json(), text=True, capture_output=True
    )
    assert ran.stdout.split() == model.predict(X).tolist()


def test_the_onnx_graph_is_valid_and_names_its_inputs():
    model, X, _ = fitted(RandomForestClassifier)
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    assert [given.name for given in graph.graph.input] == X.columns
    assert {node.domain for node in graph.graph.node} == {"", "ai.onnx.ml"}


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_graphviz_draws_every_node_with_its_text_intact(program, kind):
    model = kind(max_depth=6).fit(*hostile())
    drawn = json.loads(
        subprocess.run(
            [program("dot"), "-Tjson"], input=model.to_dot().encode(), capture_output=True, check=True
        ).stdout
    )
    tree = model.model_.trees[0]
    places = {int(node["name"]): float(node["pos"].split(",")[0]) for node in drawn["objects"]}
    assert len(places) == len(tree) and places[1] < places[2]
    texts = " ".join(step.get("text", "") for node in drawn["objects"] for step in node["_ldraw_"])
    assert all(name in " ".join(texts.split()) for name in [*HOSTILE, "=1+1", "<b>&amp;"])


@pytest.mark.parametrize(
    "options", ["--to sql", "--to sql --dialect duckdb", "--to sql --dialect postgresql", "--to python", "--to onnx"]
)
def test_the_command_checks_an_export_on_the_users_rows(whytree, options, server):
    whytree("fit --target species --forest --trees 20 -o m", PENGUINS)
    status, out, _ = whytree(f"export m {options} -o exported --check", PENGUINS, "--server", server)
    assert status == 0 and "344 of 344 rows agree" in out and Path("exported").stat().st_size > 1000


def test_any_difference_fails_the_check(whytree, monkeypatch):
    pl.DataFrame({"x": [12, 13, 12], "y": ["a", "b", "a"]}).write_csv("t.csv")
    whytree("fit t.csv --target y -o m")
    right = comparing.to_sql
    monkeypatch.setattr(comparing, "to_sql", lambda *given: right(*given).replace("<=", "<"))
    status, out, err = whytree("export m --to sql --check t.csv")
    assert (
        status == 1
        and out.startswith("-- A tree")
        and "1 of 3 rows agree with predict. It differs at line 2 and line 4" in err
    )


@pytest.mark.parametrize(
    ("name", "start"), [("t.svg", "<svg"), ("t.dot", "digraph"), ("t.py", "# A"), ("t.sql", "-- A")]
)
def test_the_outputs_name_gives_the_format(whytree, name, start):
    whytree("fit --target species -o m", PENGUINS)
    assert whytree(f"export m -o {name}").status == 0 and Path(name).read_text("utf-8").startswith(start)


def run_in(engine, server, model, declared, cells):
    """The predictions for a column x of this type."""
    driver = {"sqlite": sqlite3, "duckdb": duckdb, "postgresql": psycopg}[engine]
    with closing(driver.connect(server if driver is psycopg else ":memory:")) as connection:
        connection.execute(f"CREATE TEMPORARY TABLE t (x {declared})")
        connection.execute("INSERT INTO t VALUES " + ", ".join(f"('{cell!s}')" for cell in cells))
        query = f"SELECT prediction FROM ({model.to_sql(dialect=engine)}) AS answers"
        return [row[0] for row in connection.execute(query).fetchall()]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_a_real_column_agrees_with_a_model_that_learned_from_float32(engine, server):
    random = np.random.default_rng(0)
    latitudes = random.uniform(37.7, 37.71, 3000).astype(np.float32)
    model = DecisionTreeClassifier(prune=False).fit({"x": latitudes[:1000]}, random.integers(0, 2, 1000))
    assert run_in(engine, server, model, "REAL", latitudes) == model.predict({"x": latitudes}).tolist()
    as_written = [float(str(latitude)) for latitude in latitudes[:1000]]
    assert (model.predict({"x": as_written}) == model.predict({"x": latitudes[:1000]})).all()


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
@pytest.mark.parametrize(
    ("engines", "declared", "trained", "cells"),
    [
        ("postgresql", "money", [-2000.5, 1200.25], ["-2000.50", "1200.25"]),
        ("sqlite duckdb postgresql", "date", [dt.date(2020, 1, 1), dt.date(2024, 1, 1)], ["-infinity", "infinity"]),
        (
            "sqlite duckdb postgresql",
            "timestamptz",
            [dt.datetime(2020, 1, 1, 5), dt.datetime(2024, 1, 1)],
            ["-infinity", "infinity"],
        ),
        ("sqlite duckdb postgresql", "time", [dt.time(9), dt.time(9, 2)], ["9:00:59.5", "09:01:30"]),
    ],
)
def test_money_endless_dates_and_times_of_day(kind, engines, declared, trained, cells, server):
    model = kind().fit({"x": trained * 15}, ["low", "high"] * 15)
    assert model.predict({"x": cells}).tolist() == ["low", "high"]
    for engine in engines.split():
        assert run_in(engine, server, model, declared, cells) == ["low", "high"], engine


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_endless_dates_have_the_parts_that_predict_gives_them(zone, server):
    days = pl.datetime_range(dt.date(2020, 1, 1), dt.date(2021, 1, 1), "1d", time_zone=zone, eager=True)
    model = DecisionTreeRegressor(time=None).fit({"x": days}, days.dt.weekday())
    cells = ["-infinity", "infinity"]
    expected = model.predict({"x": cells}).tolist()
    assert np.round(expected).tolist() == [dt.date.min.isoweekday(), dt.date.max.isoweekday()]
    for engine in ("sqlite", "duckdb", "postgresql"):
        assert run_in(engine, server, model, "timestamptz", cells) == expected, engine
