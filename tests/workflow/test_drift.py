"""The note on a column that has moved since training."""

import numpy as np
import polars as pl
import pytest

from whytree import DecisionTreeRegressor, RandomForestRegressor, load
from whytree.errors import noted
from whytree.files import parquet
from whytree.model.bands import limits_of


def accounts(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "limit": random.lognormal(10, 1, rows),
            "rate": random.choice([0.1, 0.3, 0.7], rows),
            "plan": random.choice(list("abcdefghij"), rows),
            "active": random.random(rows) < 0.93,
            "noise": random.random(rows),
        }
    )
    signal = pl.col("limit").log() + 3 * pl.col("rate") + pl.col("plan").is_in(list("acfg")) + 3 * pl.col("active")
    return table.with_columns(y=signal + pl.Series(random.normal(0, 0.3, rows)))


def drift_notes(work, *arguments):
    return [note for note in noted(work, *arguments).notes if "moved" in note]


@pytest.fixture(scope="module", params=[DecisionTreeRegressor(), RandomForestRegressor(20)], ids=["tree", "forest"])
def model(request):
    table = accounts(2000)
    return request.param.fit(table.drop("y"), table["y"])


@pytest.mark.parametrize(
    "change",
    [
        pl.col("limit") / 4,
        pl.col("rate").replace(0.1, 0.7),
        pl.col("plan").replace(list("abcde"), list("fghij")),
        ~pl.col("active"),
        pl.lit("a").alias("plan"),
    ],
    ids=lambda change: change.meta.output_name(),
)
def test_a_column_that_matters_and_has_moved_is_named(model, change):
    new = accounts(1000, seed=1).with_columns(change)
    (note,) = drift_notes(model.predict, new)
    assert [name for name in new.columns if f'"{name}"' in note] == [change.meta.output_name()]
    assert drift_notes(model.evaluate, new, new["y"]) == [note]
    assert drift_notes(model.predict, new[:100]) == []


def test_ordinary_rows_and_columns_that_do_not_matter_get_no_note(model):
    for seed in range(1, 30):
        assert drift_notes(model.predict, accounts(200, seed)) == []
    new = accounts(3000, seed=1)
    assert drift_notes(model.predict, new.with_columns(pl.col("noise") / 9)) == []
    assert drift_notes(model.predict, new.with_columns(pl.col("rate").cast(pl.Float32))) == []
    assert drift_notes(model.predict, new.with_columns(limit=9000.0)) == []
    half_blank = pl.when(pl.col("noise") < 0.6).then("limit")
    assert drift_notes(model.predict, new.with_columns(half_blank)) == []


def test_the_note_is_about_the_whole_file_and_its_figures_are_true(model, whytree, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 10)
    monkeypatch.setattr(parquet, "_MIN_BATCH_ROWS", 500)
    model.save("m")
    new = accounts(2000, seed=1).sort("limit")
    new.write_parquet("sorted.parquet")
    assert "moved" not in whytree("predict m sorted.parquet").err

    new = new.with_columns(pl.col("limit") / 4)
    new.write_parquet("moved.parquet")
    (note,) = drift_notes(load("m").predict, new)
    assert whytree("predict m moved.parquet").err == whytree("evaluate m moved.parquet").err == f"note: {note}\n"
    high = float(note.split("at most ")[1].split()[0])
    assert f"in {(new['limit'] <= high).mean():.0%} of rows" in note


def test_time_may_move_on():
    def rows(days):
        return pl.DataFrame({"day": days, "y": days / 100 + np.sin(days)})

    old = rows(np.arange(1000))
    later = rows(np.arange(700, 1000))
    for time, n_notes in (("day", 0), (None, 1)):
        model = DecisionTreeRegressor(time=time).fit(old[["day"]], old["y"])
        assert len(drift_notes(model.predict, later)) == n_notes


def test_bands_hold_true_shares_and_no_rare_value(model):
    table = model.model_.table_for(accounts(2000), 1)
    bands = model.model_.training.bands.get()
    assert len(bands) > 15
    for band, low, high in zip(bands, *limits_of(bands), strict=True):
        values = table.column(band["column"])
        assert band["inside"] / band["rows"] == pytest.approx(np.mean((values >= low) & (values <= high)), abs=0.1)
        assert not 0 < np.sum(values == band["high"]) < 6


def test_a_cycle_in_the_rows_does_not_mislead_the_sample():
    hours = np.arange(3200) % 16
    X = np.column_stack([hours, np.random.default_rng(0).random(3200)])
    model = DecisionTreeRegressor().fit(X, X.sum(axis=1))
    assert drift_notes(model.predict, X[:2048]) == []
