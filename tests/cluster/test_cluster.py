"""A real cluster of worker processes, on loopback."""

import json
import os
import socket
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, WorkerPlugin
from samples import arrays, mixed, outputs

import whytree as library
from whytree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor, WhytreeError, WhytreeWarning

LIMIT = 900_000_000  # bytes for each worker


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": LIMIT}
    with Client(n_workers=2, threads_per_worker=1, processes=True, **options) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Sorted by class, with a category that only the last rows have."""
    X, classes, numbers = mixed(1500)
    frame = X.to_pandas().assign(y=classes, z=numbers, w=np.arange(1500) % 3).sort_values("y").reset_index(drop=True)
    frame.loc[1490:, "colour"] = "teal"
    return frame.astype({"member": "boolean"})


def features(table):
    return table.drop(columns=["y", "z", "w"])


@pytest.mark.parametrize(
    ("model", "target", "weighted", "partitions"),
    [
        (RandomForestClassifier(24, oob_score=True), "y", False, 7),
        (RandomForestClassifier(24, class_weight="balanced", oob_score=True), "y", True, 2),
        (RandomForestRegressor(24, oob_score=True), "z", False, 1),
        (DecisionTreeClassifier(), "y", False, 3),
    ],
)
def test_the_model_is_the_local_one_however_the_rows_are_parted(
    client, table, model, target, weighted, partitions, tmp_path
):
    parted = dd.from_pandas(table, npartitions=partitions)
    for name, own in (("local", table), ("spread", parted)):
        model.fit(features(own), own[target], own["w"] if weighted else None).save(tmp_path / name)
    assert (tmp_path / "spread").read_bytes() == (tmp_path / "local").read_bytes()
    lazy = outputs(model, features(parted))
    assert lazy.numblocks[0] == partitions and lazy.compute().tobytes() == outputs(model, features(table)).tobytes()
    assert model.score(features(parted), parted[target]) == model.score(features(table), table[target])


def test_arrays_may_be_chunked_in_any_way(client):
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    y, spread = X[:, 0] > X[:, 1] ** 2, da.from_array(X, chunks=(3000, 2))
    local = RandomForestClassifier(12).fit(X, y)
    for answers in (y, da.from_array(y, chunks=7000)):
        assert arrays(RandomForestClassifier(12).fit(spread, answers)) == arrays(local)
    assert (
        local.predict(spread).chunks == spread.chunks[:1]
        and (local.predict(spread).compute() == local.predict(X)).all()
    )
    with pytest.raises(WhytreeError, match="give this a part"):
        local.explain(spread)


def test_killing_a_worker_in_mid_fit_gives_the_same_forest(client, table, tmp_path):
    mark = str(tmp_path / "killed")

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if "_grow" in str(key) and finish == "executing" and not os.path.exists(mark):
                Path(mark).touch()
                os._exit(1)

    client.register_plugin(Killer(), name="killer")
    parted = dd.from_pandas(table, npartitions=4)
    spread = RandomForestClassifier(24).fit(features(parted), parted["y"])
    client.unregister_worker_plugin("killer")
    client.wait_for_workers(2)
    assert os.path.exists(mark) and arrays(spread) == arrays(
        RandomForestClassifier(24).fit(features(table), table["y"])
    )


def test_a_table_larger_than_the_workers_is_sampled_across_all_partitions(client):
    def piece(number, rows=40_000):
        """Of one class."""
        values = np.random.default_rng(number).random((rows, 100))
        values[:, :2] += 0.4 * (number >= 32)
        return pd.DataFrame(values).rename(columns=str).assign(y=int(number >= 32))

    parted = dd.from_delayed([dask.delayed(piece)(number) for number in range(64)], meta=piece(0, 1))
    assert 2 * LIMIT < 64 * 40_000 * 100 * 8
    model = RandomForestClassifier(24, max_features=10, min_samples_leaf=20, splitter="best", oob_score=True)
    with pytest.warns(WhytreeWarning, match="each batch of trees learns from about .* of its 2,560,000 rows"):
        model.fit(parted.drop(columns="y"), parted["y"])
    new, old = (pd.concat([piece(first, 20_000), piece(first + 100, 20_000)]) for first in (20, 21))
    local = RandomForestClassifier(**model.get_params()).fit(old.drop(columns="y"), old["y"])
    ours, theirs = (own.score(new.drop(columns="y"), new["y"]) for own in (model, local))
    assert ours > theirs - 0.01 and model.oob_score_ == pytest.approx(ours, abs=0.015)
    assert model.explain(new.iloc[0])[0].out_of == 24 and model.model_.calibration is not None


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_reads_a_folder_and_writes_one(whytree, client, table, suffix):
    frame, address = (
        pl.from_pandas(table.drop(columns=["z", "w", "grade"])).sort("y"),
        client.scheduler.address,
    )
    os.mkdir("parts")
    for name, rows in {"whole": frame, **{f"parts/{n}": frame[375 * n : 375 * n + 375] for n in range(4)}}.items():
        getattr(rows, f"write_{suffix}")(f"{name}.{suffix}")
    whytree(f"fit whole.{suffix} --target y --forest --trees 20 -o local")
    status, out, err = whytree(f"fit parts --target y --forest --trees 20 -o spread --json --cluster {address}")
    assert status == 0 and json.loads(out)["rows"] == 1500, err
    assert arrays(library.load("spread")) == arrays(library.load("local"))
    assert "1,500 predictions" in whytree(f"predict spread parts/*.{suffix} -o out --cluster {address}").err
    whytree(f"predict local parts/2.{suffix} -o expected.{suffix}")
    assert library.read_table(f"out/2.{suffix}").equals(library.read_table(f"expected.{suffix}"))


def test_a_scheduler_that_does_not_answer_is_a_clear_error(whytree, monkeypatch):
    monkeypatch.setattr("whytree.cluster.connecting._PATIENCE", 0.5)
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        status, _, err = whytree(f"fit t.csv --target y --cluster tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert status == 2 and "no Dask scheduler answers at" in err
