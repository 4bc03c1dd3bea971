"""One table, saved as CSV, Excel and Parquet by pandas and by Polars: a model from any of them, used on any of them,
gives the same answers."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

from whytree import DecisionTreeRegressor, read_table

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")

WRITERS = {
    "pandas.csv": lambda table, path: shuffled_index(table).to_csv(path),
    "pandas.xlsx": lambda table, path: shuffled_index(without_zones(table)).to_excel(path),
    "pandas.parquet": lambda table, path: shuffled_index(table).to_parquet(path),
    "polars.csv": lambda table, path: table.write_csv(path),
    "polars.xlsx": lambda table, path: without_zones(table).write_excel(path),
    "polars.parquet": lambda table, path: table.write_parquet(path),
}

MAKERS = [
    lambda codes: codes - 2,
    lambda codes: codes * 0.125 + 0.001,
    lambda codes: codes % 2 == 0,
    lambda codes: np.array(["north", "a, b", 'say "hi"', "Zoë", "東京", "None"])[codes % 6],
    lambda codes: [f"0{1200 + code % 5}" for code in codes],
    lambda codes: [f"12345678901234567{code % 8}" for code in codes],
    lambda codes: np.datetime64("2023-12-20") + codes,
    lambda codes: np.datetime64("2024-03-01T06:00", "us") + codes * 1800 * 10**6,
    lambda codes: [dt.time(code % 24, 30) for code in codes],
]


def shuffled_index(table):
    """In pandas, with an index that would give the target away."""
    frame = table.to_pandas()
    return frame.set_axis(frame["y"].to_numpy().argsort(kind="stable").argsort())


def without_zones(table):
    """Excel has none, so people save the clock times."""
    return table.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))


def random_table(seed):
    random = np.random.default_rng([14, seed])
    columns = {}
    y = np.zeros(120)
    for number in random.permutation(len(MAKERS))[:5]:
        codes = random.integers(0, 24, len(y))
        blank = random.random(len(y)) < random.choice([0, 0.15])
        values = pl.Series(MAKERS[number](codes)).scatter(np.flatnonzero(blank), None)
        columns[f"c{number}"] = values
        y += np.where(blank, 2.5, values.rank("dense").fill_null(0).to_numpy() % 4)
    return pl.DataFrame(columns | {"y": y + 0.25})


def predictions(whytree, model, data):
    status, _, err = whytree(f"predict {model} {data} -o out.parquet")
    assert status == 0, err
    return pl.read_parquet("out.parquet")["prediction"].to_list()


@pytest.mark.parametrize("seed", range(6))
def test_through_the_command(whytree, seed):
    table = random_table(seed)
    for name, write in WRITERS.items():
        write(table, name)
    trees, answers = set(), set()
    for trained in WRITERS:
        status, out, err = whytree(f"fit {trained} --target y --task regression --max-depth 6 -o m --json")
        assert status == 0 and list(json.loads(out)["features"]) == table.columns[:-1], err
        trees.add(whytree("show m").out)
        answers |= {tuple(predictions(whytree, "m", given)) for given in WRITERS}
    assert len(trees) == len(answers) == 1


@pytest.mark.parametrize("seed", range(6, 12))
def test_through_read_table(seed, tmp_path):
    table = random_table(seed)
    frames = []
    for name, write in WRITERS.items():
        write(table, tmp_path / name)
        frames.append(read_table(tmp_path / name))
    for trained in frames:
        model = DecisionTreeRegressor(prune=False).fit(trained[table.columns[:-1]], trained["y"])
        for given in frames:
            np.testing.assert_allclose(model.predict(given), table["y"])


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kolkata", "Europe/Berlin"])
def test_times_with_a_zone(whytree, zone):
    """A workbook has only the clock times, which a model that knows the zone takes in it."""
    start = pl.Series([dt.datetime(2024, 1, 1, 12)]).dt.replace_time_zone(zone)[0]
    times = pl.Series([start + dt.timedelta(hours=175 * step) for step in range(50)])
    table = pl.DataFrame({"at": times, "y": np.arange(50) % 7 + 0.5})
    table = pl.concat([table, table.with_columns(pl.col("at") + dt.timedelta(minutes=20), y=9.5)])
    for name, write in WRITERS.items():
        write(table, name)
    trees = set()
    for trained in (name for name in WRITERS if not name.endswith(".xlsx")):
        whytree(f"fit {trained} --target y --no-prune -o m")
        trees.add(whytree("show m").out)
        assert all(predictions(whytree, "m", given) == table["y"].to_list() for given in WRITERS)
    assert len(trees) == 1 and f"Times of at are in {zone}." in trees.pop()
