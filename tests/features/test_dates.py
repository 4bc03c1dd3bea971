import datetime as dt

import numpy as np
import polars as pl
import pytest

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor, WhytreeWarning, load, steps
from whytree.features.dates import part_values
from whytree.learn.fitting import table_to_learn
from whytree.table.frames import frame_of
from whytree.table.schema import DatePart

WEEKDAY, TIME, MONTH, DAY, DAY_OF_YEAR = DatePart


def every(step, count, start=dt.datetime(2021, 1, 4), zone=None):
    times = pl.datetime_range(start, pl.lit(start).dt.offset_by(f"{count * int(step[0])}{step[1:]}"), step, eager=True)
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else times


def table_of(times):
    return table_to_learn(frame_of({"when": times}), None, 1)


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize("years", [(1925, 2036), (2023, 2025)])
def test_each_part_is_what_polars_gives(zone, years):
    random = np.random.default_rng(0)
    seconds = random.integers(*((year - 1970) * 365 * 86_400 for year in years), 1500)
    times = pl.Series(seconds * 10**6).cast(pl.Datetime("us")).scatter([3, 700], None)
    times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else times
    table = table_of(times)
    month = times.dt.month().cast(int)
    expected = {
        WEEKDAY: times.dt.weekday() - 1,
        TIME: times.dt.hour().cast(int) * 3600 + times.dt.minute().cast(int) * 60 + 30,
        MONTH: month - 1,
        DAY: times.dt.day(),
        DAY_OF_YEAR: month * 100 + times.dt.day(),
    }
    assert table.schema[0].parts == tuple(DatePart)
    for part, values in zip(DatePart, part_values(table.column(0), table.schema[0], list(DatePart)), strict=True):
        np.testing.assert_array_equal(values, expected[part].cast(float).to_numpy())


@pytest.mark.parametrize(
    ("times", "parts"),
    [
        (every("1h", 10), ()),
        (every("1h", 100), (TIME,)),
        (every("1h", 500), (WEEKDAY, TIME)),
        (every("1d", 10), ()),
        (every("1d", 100), (WEEKDAY, DAY)),
        (every("1d", 800), (WEEKDAY, MONTH, DAY, DAY_OF_YEAR)),
        (every("1d", 800, zone="Europe/Paris"), (WEEKDAY, MONTH, DAY, DAY_OF_YEAR)),
        (every("1w", 150), (MONTH, DAY, DAY_OF_YEAR)),
        (every("1mo", 60), (MONTH,)),
        (every("1mo", 60).dt.month_end(), (MONTH,)),
        (every("1y", 40), ()),
        (pl.Series([None, None], dtype=pl.Date), ()),
    ],
)
def test_only_the_parts_that_the_span_and_grain_support_are_offered(times, parts):
    assert table_of(times).schema[0].parts == parts


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda when: when.weekday() > 5, "weekday of when is Saturday or Sunday"),
        (lambda when: when.time() < dt.time(9, 30), "time of when is before 09:30"),
        (lambda when: when.month() == 12, "month of when is December"),
        (lambda when: when.day() <= 5, "day of month of when is 1 to 5"),
        (lambda when: (when.month() == 12) & (when.day() >= 20), "day of year of when is 20 December to 31 December"),
    ],
)
def test_a_tree_finds_each_part_in_its_zone_and_holds_in_later_years(answer, words, tmp_path):
    minutes = np.random.default_rng(0).integers(0, 4 * 365 * 1440, 12_000)
    when = pl.Series(minutes * 60 * 10**6).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone("America/Chicago")
    model = DecisionTreeClassifier(time=None).fit({"when": when}, answer(when.dt))
    assert words in model.to_text() and model.get_n_leaves() == 2

    model.save(tmp_path / "m")
    later = (when + dt.timedelta(days=20_000)).dt.convert_time_zone("UTC")
    expected = answer(later.dt.convert_time_zone("America/Chicago").dt)
    assert load(tmp_path / "m").predict({"when": later}).tolist() == expected.to_list()


def test_importances_are_by_the_users_column():
    when = every("1d", 700)
    X = {"noise": np.random.default_rng(0).normal(size=701), "when": when}
    model = RandomForestRegressor(20).fit(X, (when.dt.weekday() > 5).cast(int) + when.dt.month() / 6)
    assert model.n_features_in_ == 2 and model.feature_importances_ == pytest.approx([0, 1], abs=0.05)


def test_steps_stays_the_textbook():
    when = every("1d", 60)
    assert "weekday" not in repr(steps({"when": when}, when.dt.weekday() > 5))


def test_iso_text_in_a_frame_is_a_date_unless_it_is_declared_a_category():
    when = every("1d", 100).cast(pl.Date)
    y = (when.dt.weekday() > 5).cast(int)
    with pytest.warns(WhytreeWarning, match='read the text in "when" as dates'):
        model = DecisionTreeRegressor(time=None).fit({"when": when.cast(str)}, y)
    assert model.to_text() == DecisionTreeRegressor(time=None).fit({"when": when}, y).to_text()
    assert model.predict({"when": ["2030-06-01", "2030-06-03"]}).tolist() == [1, 0]
    declared = DecisionTreeRegressor(categorical_features=["when"]).fit({"when": when.cast(str)}, y)
    assert declared.model_.schema[0].kind == "category"


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y %H:%M"]
)
def test_a_frames_text_is_read_as_dates_as_a_files_is_and_new_rows_in_the_same_order(form):
    name = f"when {form}"
    when = every("1d", 100)
    y = (when.dt.weekday() > 5).cast(int)
    with pytest.warns(WhytreeWarning, match="as dates"):
        model = DecisionTreeRegressor(time=None).fit({name: [None, *when.dt.strftime(form)[1:]]}, y)
    saturday_and_monday = [dt.datetime(2030, 6, day).strftime(form) for day in (1, 3)]
    assert model.predict({name: saturday_and_monday}).tolist() == [1, 0]


def test_text_that_only_looks_like_dates_stays_categories():
    y = np.arange(120) % 2
    ambiguous = [f"{day}/{month}/2024" for day in range(1, 11) for month in range(1, 13)]
    with pytest.warns(WhytreeWarning, match="more than one way"):
        assert DecisionTreeRegressor().fit({"x": ambiguous}, y).model_.schema[0].kind == "category"
    for codes in ("{}.{}.3", "{}-{}-77", "5{}/4{}/2024"):
        texts = [codes.format(number % 7, number % 5) for number in range(120)]
        assert DecisionTreeRegressor().fit({"x": texts}, y).model_.schema[0].kind == "category"


def test_a_date_that_cannot_be_used_gets_a_note():
    X = {"when": [dt.date(2020, 1, 1)] * 200, "size": np.arange(200) / 7}
    with pytest.warns(WhytreeWarning, match='the date in "when" is the same in every row'):
        assert DecisionTreeRegressor().fit(X, np.arange(200) // 100).get_n_leaves() == 2


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("us"), pl.Datetime("us", "Europe/Paris")])
def test_infinite_dates_are_the_earliest_and_the_latest(dtype, tmp_path):
    infinity = 2**31 - 1 if dtype == pl.Date else 2**63 - 1
    X = {"when": pl.Series([-infinity, 18_000, 19_000, infinity, None]).cast(dtype)}
    assert (np.diff(table_of(X["when"]).column(0)[:4]) > 0).all()
    tree = DecisionTreeRegressor().fit(X, range(5))
    tree.save(tmp_path / "m")
    assert load(tmp_path / "m").predict(X).tolist() == [*range(5)] and "when" in tree.to_text()
