"""A real cluster of worker processes, on loopback."""

import json
import os
import socket
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, Security, WorkerPlugin
from samples import arrays, mixed, orders, outputs

import whytree as library
from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
    WhytreeWarning,
)
from whytree.cluster.aligning import aligned
from whytree.cluster.connecting import connected, workers_of
from whytree.cluster.partitions import partitioned_table
from whytree.cluster.sampling import sampled_model
from whytree.learn.fitting import with_time

LIMIT = 900_000_000  # bytes for each worker
# Even with no dashboard a scheduler serves HTTP, on port 8787 unless it is told to take any free one.
ON_FREE_PORTS = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, processes=True, memory_limit=LIMIT, **ON_FREE_PORTS) as client:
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


def saved(model):
    """The bytes of the model's file."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return Path(folder, "model").read_bytes()


@pytest.mark.parametrize(
    ("model", "target", "weighted", "partitions"),
    [
        (RandomForestClassifier(24, oob_score=True), "y", False, 7),
        (RandomForestClassifier(24, class_weight="balanced", oob_score=True), "y", True, 2),
        (RandomForestRegressor(24, oob_score=True), "z", False, 1),
        (DecisionTreeClassifier(), "y", False, 3),
    ],
)
def test_the_model_is_the_local_one_however_the_rows_are_parted(client, table, model, target, weighted, partitions):
    parted = dd.from_pandas(table, npartitions=partitions)
    local, spread = (
        saved(model.fit(features(rows), rows[target], rows["w"] if weighted else None)) for rows in (table, parted)
    )
    assert spread == local
    lazy = outputs(model, features(parted))
    assert lazy.numblocks[0] == partitions
    assert lazy.compute().tobytes() == outputs(model, features(table)).tobytes()
    assert model.score(features(parted), parted[target]) == model.score(features(table), table[target])


def test_arrays_may_be_chunked_in_any_way(client):
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    y = X[:, 0] > X[:, 1] ** 2
    spread = da.from_array(X, chunks=(3000, 2))
    local = RandomForestClassifier(12).fit(X, y)
    for answers in (y, da.from_array(y, chunks=7000)):
        assert arrays(RandomForestClassifier(12).fit(spread, answers)) == arrays(local)
    lazy = local.predict(spread)
    assert lazy.chunks == spread.chunks[:1]
    assert (lazy.compute() == local.predict(X)).all()
    with pytest.raises(WhytreeError, match="give this a part"):
        local.explain(spread)


def test_a_score_keeps_rows_and_answers_together_through_a_random_step(client):
    x = np.arange(400.0)
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": x}), x > 200)
    rows = dd.from_pandas(pd.DataFrame({"x": x, "y": x > 200}), npartitions=2)
    rows = rows.map_partitions(lambda part: part.sample(frac=1))
    assert model.score(rows[["x"]], rows["y"]) == 1


def test_a_frame_read_from_parquet_is_learned_from_and_predicted(client, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((800, 6)), columns=[*"abcde", "chunks"])
    frame["y"] = frame["a"] > 0.5
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path / "parts")
    parted = dd.read_parquet(tmp_path / "parts")
    model = DecisionTreeClassifier().fit(parted.drop(columns="y"), parted["y"])
    assert arrays(model) == arrays(DecisionTreeClassifier().fit(frame.drop(columns="y"), frame["y"]))
    lazy = model.predict(parted)
    assert lazy.numblocks == (8,)
    assert (lazy.compute() == frame["y"]).all()


def test_rows_keep_their_answers_through_a_random_step(client):
    frame = pd.DataFrame({"x": range(400), "y": np.arange(400) % 100 < 50})
    parted = dd.from_pandas(frame, npartitions=4).map_partitions(lambda rows: rows.sample(frac=1))
    assert DecisionTreeClassifier(prune=False).fit(parted[["x"]], parted["y"]).get_n_leaves() == 8


@pytest.mark.parametrize(
    "given",
    [
        lambda y: y,
        pl.from_pandas,
        lambda y: dd.from_pandas(y, npartitions=3),
        lambda y: dd.from_pandas(y, npartitions=1).repartition(divisions=[400, 410, 420, 430, 1499]),
    ],
    ids=["pandas", "polars", "fewer partitions", "other partitions"],
)
def test_a_target_that_is_parted_otherwise_keeps_its_rows_and_its_name(client, table, given):
    rows = table.assign(keep=table.index >= 400)  # so the first partition is empty
    parted = dd.from_pandas(rows, npartitions=4)
    rows = rows[400:]
    spread = DecisionTreeClassifier().fit(features(parted[parted["keep"]]), given(rows["y"]), 2.0)
    local = DecisionTreeClassifier().fit(features(rows), rows["y"], 2.0)
    assert saved(spread) == saved(local)


@pytest.mark.parametrize("weights", [(1e-120, 1.0), (0.0, 1.0), (1e200, 3e200)])
def test_weights_are_compared_across_partitions(client, weights):
    frame = pd.DataFrame({"x": np.arange(200) % 2, "y": np.repeat(["old", "new"], 100), "w": np.repeat(weights, 100)})
    local, spread = (
        saved(RandomForestClassifier(4).fit(rows[["x"]], rows["y"], rows["w"]))
        for rows in (frame, dd.from_pandas(frame, npartitions=2))
    )
    assert spread == local


@pytest.mark.filterwarnings("ignore:the date in")
def test_a_column_that_is_always_blank_keeps_its_type(client):
    frame = pd.DataFrame({"x": range(10), "note": pd.array([None] * 10, "string"), "closed": pd.NaT})
    local, spread = (
        DecisionTreeClassifier().fit(rows, rows["x"] > 4).model_.schema
        for rows in (frame, dd.from_pandas(frame, npartitions=2))
    )
    assert spread == local


def test_mistakes_are_told_as_they_are_without_a_cluster(client):
    parted = dd.from_pandas(pd.DataFrame({"x": range(10), "y": range(10)}), npartitions=2)
    for given, message in [
        ((parted.map_partitions(lambda rows: rows[["x", "x"]]), parted["y"]), '2 columns are named "x"'),
        ((parted[[]], parted["y"]), "X has 0 feature"),
        ((parted, range(9)), "X has 10 rows but y has 9"),
        ((parted, parted["y"], 0 * parted["x"]), "every sample_weight is zero"),
    ]:
        with pytest.raises(WhytreeError, match=message):
            RandomForestClassifier(4).fit(*given)


def test_a_partition_that_changes_between_passes_is_refused(client, tmp_path):
    def growing():
        with open(tmp_path / "log", "a") as log:
            log.write(".")
        return pd.DataFrame({"x": range(10 * (tmp_path / "log").stat().st_size)})

    parted = dd.from_delayed([dask.delayed(growing)()], meta={"x": "int64"})
    with pytest.raises(WhytreeError, match="changed between two readings"):
        RandomForestRegressor(4).fit(parted, parted["x"])


def test_a_partition_that_kills_every_worker_is_a_clear_error(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    fatal = da.from_delayed(dask.delayed(os._exit)(1), (4, 1), float)
    with pytest.raises(WhytreeError, match="keeps killing its worker"):
        DecisionTreeClassifier().fit(fatal, None)
    client.wait_for_workers(2)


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
    assert os.path.exists(mark)
    assert arrays(spread) == arrays(RandomForestClassifier(24).fit(features(table), table["y"]))


@pytest.fixture
def peak_bytes(client):
    """Gives the most data that any worker has held at once since the test began, in memory or spilled to disk."""

    class Meter(WorkerPlugin):
        peak = 0

        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **_):
            self.peak = max(self.peak, self.worker.state.nbytes)

    client.register_plugin(Meter(), name="meter")
    yield lambda: max(client.run(lambda dask_worker: dask_worker.plugins["meter"].peak).values())
    client.unregister_worker_plugin("meter")


@pytest.mark.filterwarnings("ignore:no tree left out:whytree.WhytreeWarning")  # by the small forest on one machine
def test_a_table_larger_than_the_workers_is_sampled_across_all_partitions(client, peak_bytes, monkeypatch):
    """The workers claim less memory than they have, so that the table can be small, and are held to that claim."""
    memory = 75e6
    assert workers_of(client).memory == LIMIT
    monkeypatch.setattr("whytree.cluster.fitting.workers_of", lambda client: workers_of(client)._replace(memory=memory))

    def partition(number, rows=40_000):
        """Rows of one class: 0 in the first 12 partitions, and 1 in the rest."""
        label = int(number >= 12)
        values = np.random.default_rng(number).random((rows, 20))
        values[:, :2] += 0.4 * label
        return pd.DataFrame(values).rename(columns=str).assign(y=label)

    parted = dd.from_delayed([dask.delayed(partition)(number) for number in range(24)], meta=partition(0, 1))
    assert 2 * memory < 24 * 40_000 * 20 * 8
    model = RandomForestClassifier(24, max_features=10, min_samples_leaf=20, splitter="best", oob_score=True)
    with pytest.warns(WhytreeWarning, match="each batch of trees learns from about .* of its 960,000 rows"):
        model.fit(parted.drop(columns="y"), parted["y"])
    assert 0 < peak_bytes() < memory

    new = pd.concat([partition(10, 10_000), partition(110, 10_000)])
    old = pd.concat([partition(11, 10_000), partition(111, 10_000)])
    local = RandomForestClassifier(**model.get_params()).fit(old.drop(columns="y"), old["y"])
    score = model.score(new.drop(columns="y"), new["y"])
    assert score > local.score(new.drop(columns="y"), new["y"]) - 0.01
    assert model.oob_score_ == pytest.approx(score, abs=0.015)
    assert model.explain(new.iloc[0])[0].out_of == 24
    assert model.model_.calibration is not None


def test_the_first_batch_of_a_sampled_forest_is_large_enough_to_choose_settings(client):
    random = np.random.default_rng(0)
    X = da.from_array(random.random((4000, 3)), chunks=1000)
    noise = random.random(4000)
    table = partitioned_table(client, aligned(X, noise, None), False)
    settings = RandomForestRegressor(21)._settings()
    with pytest.warns(WhytreeWarning, match="about 2,000 of its 4,000 rows"):
        model = sampled_model(client, workers_of(client), table, settings, 2000, with_time).model
    assert len(model.trees) == 21
    assert model.chosen["min_samples_leaf"] > 1


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_reads_a_folder_and_writes_one(whytree, client, table, suffix):
    frame = pl.from_pandas(table.drop(columns=["z", "w", "grade"])).sort("y")
    address = client.scheduler.address
    os.mkdir("parts")
    files = {f"parts/{number}": rows for number, rows in enumerate(frame.iter_slices(375))}
    files["whole"] = frame
    for name, rows in files.items():
        getattr(rows, f"write_{suffix}")(f"{name}.{suffix}")
    whytree(f"fit whole.{suffix} --target y --forest --trees 20 -o local")
    status, out, err = whytree(f"fit parts --target y --forest --trees 20 -o spread --json --cluster {address}")
    assert status == 0, err
    assert json.loads(out)["rows"] == 1500
    assert arrays(library.load("spread")) == arrays(library.load("local"))
    assert "1,500 predictions" in whytree(f"predict spread parts/*.{suffix} -o out --cluster {address}").err
    whytree(f"predict local parts/2.{suffix} -o expected.{suffix}")
    assert library.read_table(f"out/2.{suffix}").equals(library.read_table(f"expected.{suffix}"))


def test_the_command_tells_what_the_workers_left_out(whytree, client):
    Path("parts").mkdir()
    for name, last in (("a", "5,no"), ("b", "5,")):
        Path(f"parts/{name}.csv").write_text(f"x,y\n1,no\n2,yes\n{last}\n")
    status, _, err = whytree("fit parts --target y --cluster", client.scheduler.address)
    assert status == 0
    assert err.count('in b.csv, left out 1 row where the target "y" is blank') == 1


def test_a_scheduler_that_does_not_answer_is_a_clear_error(whytree, monkeypatch):
    monkeypatch.setattr("whytree.cluster.connecting._SCHEDULER_TIMEOUT", 0.5)
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        status, _, err = whytree(f"fit t.csv --target y --cluster tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert status == 2
    assert "no Dask scheduler answers at" in err


@pytest.mark.filterwarnings("error:Port .* is already in use")
def test_a_local_cluster_leaves_the_usual_dashboard_port_to_others(monkeypatch):
    monkeypatch.setattr("distributed.Client", partial(Client, n_workers=0))  # only the scheduler matters here
    with connected("local") as client:
        assert client.cluster.scheduler.http_server.port != 8787


def test_a_scheduler_behind_tls_is_reached_with_dasks_own_settings(program, tmp_path):
    key = str(tmp_path / "key")
    certificate = str(tmp_path / "certificate")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test".split()
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"distributed.comm.tls.ca-file": certificate}
    for role in ("scheduler", "worker", "client"):
        settings[f"distributed.comm.tls.{role}"] = {"key": key, "cert": certificate}
    with dask.config.set(settings):
        security = Security()
    options = {"protocol": "tls://", "security": security, **ON_FREE_PORTS}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        with dask.config.set(settings), connected(cluster.scheduler_address) as client:
            assert workers_of(client).size == 1
        with pytest.raises(WhytreeError, match="needs certificates"), connected(cluster.scheduler_address):
            pass


@pytest.mark.filterwarnings("ignore:the target")
def test_zones_forgotten_names_and_capped_numbers_are_as_without_a_cluster(client):
    X = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=600, freq="h", tz="America/Los_Angeles"), "who": "ann"})
    y = pd.Series(np.arange(600) // 200 + np.random.default_rng(0).normal(size=600))
    y[7] = 1e5
    with pytest.warns(WhytreeWarning, match="may be a mistake"):
        spread = RandomForestRegressor(24).fit(dd.from_pandas(X, 3), dd.from_pandas(y, 3))
    at, who = spread.model_.schema.columns
    assert at.zone == "America/Los_Angeles"
    assert who.forgotten
    assert arrays(spread) == arrays(RandomForestRegressor(24).fit(X, y))


def test_one_hot_groups_and_remedies_are_as_without_a_cluster(whytree, client):
    random = np.random.default_rng(0)
    X = pd.get_dummies(pd.DataFrame({"size": random.random(300), "colour": random.choice([*"abc"], 300)}))
    y = X["colour_a"] & (X["size"] > 0.3)
    model = RandomForestClassifier(4).fit(*in_partitions(X, y))
    assert model.model_.training.one_hot.get() == (((1, 2, 3), True),)
    assert saved(model) == saved(RandomForestClassifier(4).fit(X, y))
    model.save("m")
    X.head(20).to_csv("new.csv", index=False)
    command = "predict m new.csv --remedies --keep size"
    whytree(f"{command} -o out --cluster", client.scheduler.address)
    written = Path("out/new.csv").read_text("utf-8")
    assert "change colour from a" in written and written == whytree(command).out


@pytest.mark.parametrize("accounts", [np.arange(2000) // 500, np.arange(2000) % 4], ids=["sorted", "mixed"])
def test_codes_that_would_merge_are_refused(client, accounts):
    X = dd.from_pandas(pd.DataFrame({"account": 123456789012345670 + accounts}), 4)
    with pytest.raises(WhytreeError, match='"account" has whole numbers that are too long'):
        DecisionTreeClassifier().fit(X, dd.from_pandas(pd.Series(accounts % 2), 4))


def test_predictions_never_replace_a_file_that_a_link_leads_to(whytree, client):
    for folder in ("store", "data"):
        Path(folder).mkdir()
    Path("store/a.csv").write_text("x,y\n1,no\n2,yes\n")
    Path("data/a.csv").symlink_to("../store/a.csv")
    whytree("fit store/a.csv --target y -o m")
    assert "another folder" in whytree("predict m data -o data --cluster", client.scheduler.address).err
    assert Path("store/a.csv").read_text() == "x,y\n1,no\n2,yes\n"


def saved_with_notes(model, X, y):
    with warnings.catch_warnings(record=True, action="always", category=WhytreeWarning) as caught:
        model.fit(X, y)
    return saved(model), [str(note.message) for note in caught if note.category is WhytreeWarning]


def in_partitions(X, y, count=3):
    return dd.from_pandas(X, count, sort=False), dd.from_pandas(pd.Series(y), count, sort=False)


def dated_and_worded(case):
    """Orders, with their classes and their numbers, changed as the case says."""
    X, classes, numbers = orders(1200, zone="Asia/Tokyo", in_order=case in ("in order", "as text"))
    X = X.to_pandas()
    if case == "as text":
        X["when"] = X["when"].dt.strftime("%Y-%m-%d %H:%M")
    elif case == "drifting":
        numbers = numbers + 20 * X["when"].rank(pct=True).fillna(0).to_numpy()
    elif case == "numbered":
        X["serial"] = X.index
    elif case == "far out":
        numbers[[5, 700, 1100]] = 1e5, 1.1e5, 1.2e5
    elif case == "copied":
        rows = np.arange(1200) % 600
        return X.iloc[rows].reset_index(drop=True), classes[rows], numbers[rows]
    return X, classes, numbers


@pytest.mark.parametrize(
    ("model", "case", "note"),
    [
        (RandomForestClassifier(20, oob_score=True), "in order", 'the rows are in order of "when"'),
        (RandomForestRegressor(4, time=None), "as text", 'read the text in "when" as dates'),
        (RandomForestRegressor(4), "drifting", "only for rows from the same period"),
        (RandomForestRegressor(4, time="price"), "numbered", '"serial" (a row number)'),
        (RandomForestRegressor(20), "far out", "may be a mistake"),
        (RandomForestClassifier(20, oob_score=True), "copied", "600 rows repeat earlier ones"),
        (DecisionTreeClassifier(), "copied", "600 rows repeat earlier ones"),
    ],
)
def test_dates_words_time_and_copies_give_the_local_model_and_notes(client, model, case, note):
    X, classes, numbers = dated_and_worded(case)
    y = pd.Series(classes if "Classifier" in type(model).__name__ else numbers)
    local = saved_with_notes(model, X, y)
    spread_X, spread_y = in_partitions(X, y)
    spread, notes = saved_with_notes(model, spread_X, spread_y)
    assert notes == local[1]
    assert spread == local[0]
    assert note in " ".join(notes)
    assert model.model_.schema[2].words
    assert outputs(model, spread_X).compute().tobytes() == outputs(model, X).tobytes()


def test_a_time_that_is_no_column_is_told_as_it_is_without_a_cluster(client):
    X, y = in_partitions(pd.DataFrame({"week": range(50)}), np.arange(50) % 2)
    for kind in (RandomForestClassifier, DecisionTreeClassifier):
        with pytest.raises(WhytreeError, match='not one of the columns; did you mean "week"'):
            kind(time="weak").fit(X, y)


def test_prose_stays_on_the_workers_and_counts_as_memory(client):
    X, classes, _ = orders(1200)
    X = X.to_pandas()
    examples = aligned(*in_partitions(X, classes), None)
    table = partitioned_table(client, examples, True)
    remark = table.schema[2]
    assert "stale" in remark.words
    assert not remark.categories and remark.texts is None
    assert table.text_bytes > X["remark"].str.len().sum()

    cramped = partitioned_table(client, examples, True, room=table.text_bytes / 50).schema[2]
    assert "stale" in cramped.words
    assert len(cramped.words) < len(remark.words)


@pytest.mark.parametrize(("suffix", "options"), [("csv", "--forest --trees 20 --json"), ("parquet", "--time price")])
def test_the_command_learns_from_dates_and_words_as_it_does_locally(whytree, client, suffix, options):
    X, classes, _ = orders(1200)
    frame = X.with_columns(y=classes)
    address = client.scheduler.address
    os.mkdir("parts")
    for name, rows in {"whole": frame, "parts/0": frame[:500], "parts/1": frame[500:]}.items():
        getattr(rows, f"write_{suffix}")(f"{name}.{suffix}")
    local = whytree(f"fit whole.{suffix} --target y {options} -o local")
    spread = whytree(f"fit parts --target y {options} -o spread --cluster {address}")
    assert spread.out == local.out
    assert "later rows" in spread.out
    assert ("in order of" in spread.err) == ("in order of" in local.err)
    assert Path("spread").read_bytes() == Path("local").read_bytes()
    assert "later rows" not in whytree(f"fit parts --target y --no-time --cluster {address}").out

    whytree(f"predict spread parts -o out --cluster {address}")
    whytree(f"predict local parts/1.{suffix} -o expected.{suffix}")
    assert library.read_table(f"out/1.{suffix}").equals(library.read_table(f"expected.{suffix}"))


@pytest.fixture
def sampled(client, monkeypatch):
    """Fits a model on workers that have room for only 1,500 rows."""
    monkeypatch.setattr("whytree.cluster.fitting._can_be_shared", lambda *_: False)
    monkeypatch.setattr("whytree.cluster.fitting._largest_sample", lambda *_: 1500)

    def fit(model, X, y):
        with pytest.warns(WhytreeWarning, match="too large for a worker"):
            return model.fit(*in_partitions(X, y, 4))

    return fit


@pytest.mark.filterwarnings("ignore:in a sample of the table")
def test_every_batch_asks_about_the_same_words_and_parts(sampled, tmp_path):
    X, classes, _ = orders(5000)
    random = np.random.default_rng(0)
    # Each batch uses other words of so many, and would find others common in its own sample.
    rare = [f" {first}{second}o" for first, second in random.choice([*"abcdefghijklmnopqrstuvwxyz"], (5000, 2))]
    X = X.to_pandas()
    X["remark"] += rare
    forest = sampled(RandomForestClassifier(60, oob_score=True), X, classes)
    forest.save(tmp_path / "model")
    model = library.load(tmp_path / "model").model_
    new, truth, _ = orders(1000, seed=1)
    right = [tree.answers(tree.values(tree.table_for(new, 1), 1)) == truth for tree in model.single_trees()]
    by_batch = np.reshape(right, (3, -1)).mean(axis=1)
    assert by_batch.min() > 0.68
    assert np.ptp(by_batch) < 0.04
    assert (model.score.source, model.score.time) == ("later rows", "when")
    assert forest.oob_score_ == model.other_score.value
    assert model.calibration is not None
    assert model.training.ranges["blanks"][2] == X["remark"].isna().sum()


@pytest.mark.filterwarnings("ignore:in a sample of the table")
@pytest.mark.parametrize(
    ("model", "shuffled"),
    [(RandomForestRegressor(21), False), (RandomForestRegressor(21), True), (DecisionTreeRegressor(), False)],
)
def test_a_sampled_model_is_judged_on_later_rows_and_learns_from_them_too(sampled, model, shuffled):
    """The column `era` tells the answer, but the latest era's is unlike any before it."""
    random = np.random.default_rng(0)
    hours = random.permutation(6000) if shuffled else np.arange(6000)
    X = pd.DataFrame({"at": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"), "era": hours // 600})
    y = np.where(X["era"] == 9, 20, X["era"] % 2) + random.normal(size=6000) / 10
    fitted = sampled(model, X, y).model_
    scores = [fitted.score, fitted.other_score]
    later, any_time = reversed(scores) if shuffled else scores
    assert (later.time, any_time.time) == ("at", None)
    assert later.value < 0
    assert any_time.value > 0.9
    assert model.predict(X[X["era"] == 9]).mean() > 18


def test_copies_are_never_on_both_sides_of_a_sampled_score(sampled):
    """The answers are noise, so only a copy could tell them."""
    random = np.random.default_rng(0)
    rows = random.permutation(8000) % 1000
    X = pd.DataFrame(random.random((1000, 3))[rows], columns=[*"abc"])
    forest = RandomForestRegressor(21, min_samples_leaf=1, max_features=1.0, splitter="best", oob_score=True)
    with pytest.warns(WhytreeWarning, match="in a sample of the table, .* repeat earlier ones"):
        sampled(forest, X, random.random(1000)[rows])
    assert forest.oob_score_ < 0.1


def test_rows_that_repeat_naturally_are_sampled_one_by_one(sampled):
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(8000, 3)), columns=[*"abc"])
    y = X["a"] + 2 * X["b"] + 4 * X["c"]
    assert sampled(DecisionTreeRegressor(), X, y).score(X, y) > 0.99
