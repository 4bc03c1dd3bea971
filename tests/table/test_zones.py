"""Times that have a zone."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import full_tree

from whytree import WhytreeWarning, load
from whytree.table.zones import moments_at, offsets_at, zone_with_offsets

LOS_ANGELES = ZoneInfo("America/Los_Angeles")
CLOCKS = [dt.datetime(2024, 3, 1, hour, 30) for hour in range(24)]
AFTERNOON = [clock.hour >= 12 for clock in CLOCKS]


def microseconds(times):
    return np.array([time.timestamp() * 1e6 for time in times])


@pytest.mark.parametrize("name", ["America/Los_Angeles", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"])
def test_offsets_are_those_of_zoneinfo(name):
    quarters = np.random.default_rng(0).integers(0, 4 * 24 * 365 * 3, 20_000).tolist()
    clocks = [dt.datetime(2010, 6, 1) + dt.timedelta(minutes=15 * quarter) for quarter in quarters]
    in_utc = [clock.replace(tzinfo=dt.UTC) for clock in clocks]
    expected = microseconds(clock.replace(tzinfo=ZoneInfo(name)) for clock in clocks)
    assert (moments_at(microseconds(in_utc), name) == expected).all()
    offsets = np.array([time.astimezone(ZoneInfo(name)).utcoffset().total_seconds() * 1e6 for time in in_utc])
    assert (offsets_at(microseconds(in_utc), name) == offsets).all()
    assert (offsets_at(microseconds(in_utc), zone_with_offsets(microseconds(in_utc), offsets)) == offsets).all()


@pytest.mark.parametrize(
    "zoned",
    [
        pl.Series(CLOCKS).dt.replace_time_zone("America/Los_Angeles"),
        pd.Series(CLOCKS).dt.tz_localize("America/Los_Angeles"),
        pd.Series(CLOCKS).dt.tz_localize("dateutil/America/Los_Angeles"),
        [clock.replace(tzinfo=LOS_ANGELES) for clock in CLOCKS],
        [clock.replace(tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))) for clock in CLOCKS],
    ],
)
def test_a_column_keeps_its_zone_for_printing_and_for_times_that_have_none(zoned, tmp_path):
    full_tree({"at": zoned}, AFTERNOON).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert "at <= 2024-03-01 12:00 →" in model.to_text()
    in_utc = [time.astimezone(dt.UTC) for time in zoned]
    mixed = [*CLOCKS[:12:2], *in_utc[1:12:2], *CLOCKS[12:]]
    for given in (
        zoned,
        CLOCKS,
        in_utc,
        mixed,
        [*map(str, CLOCKS)],
        [*map(str, mixed)],
        [f"{c:%d %b %Y %H:%M}" for c in CLOCKS],
    ):
        assert model.predict({"at": given}).tolist() == AFTERNOON
    assert "(it is 2024-03-01 00:30)" in str(model.explain({"at": CLOCKS[0]})[0])
    assert model.predict(model.what_if({"at": CLOCKS[0]})[0].changes)[0]


def test_a_cut_in_an_hour_that_comes_twice_says_which():
    times = [dt.datetime(2024, 11, 3, 1, minute, tzinfo=LOS_ANGELES, fold=1) for minute in (20, 40)]
    assert "at <= 2024-11-03 01:30-08:00" in full_tree({"at": times}, [0, 1]).to_text()


def test_a_zone_that_training_lacked_is_named():
    with pytest.warns(WhytreeWarning, match='"at" had no time zone in training.*America/Los_Angeles'):
        full_tree({"at": CLOCKS}, AFTERNOON).predict({"at": [CLOCKS[0].replace(tzinfo=LOS_ANGELES)]})


def test_an_offset_that_no_zone_has_is_kept(tmp_path):
    times = pd.date_range("2024-07-01", periods=24, freq="h")
    y = times.hour >= 12
    full_tree(pd.DataFrame({"at": times.tz_localize("-03:20")}), y).save(tmp_path / "m")
    assert load(tmp_path / "m").score(pd.DataFrame({"at": times}), y) == 1
