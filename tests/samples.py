"""Seeded tables, and ways to look inside a fitted model."""

import datetime as dt

import numpy as np
import polars as pl

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from whytree.model.conditions import Blank, Categories
from whytree.model.plain import to_plain
from whytree.table.frames import frame_of
from whytree.table.matching import matched_table

ESTIMATORS = [DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor]


def full_tree(X, y, **settings):
    kind = DecisionTreeRegressor if settings.get("criterion") == "squared_error" else DecisionTreeClassifier
    weights = settings.pop("sample_weight", None)
    return kind(prune=False, **settings).fit(X, y, sample_weight=weights)


def column(values):
    return np.asarray(values, float).reshape(-1, 1)


def mixed(rows=300, seed=0):
    """A column of each kind, with blanks; three classes; and a numeric target."""
    random = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "size": random.normal(size=rows),
            "count": random.integers(0, 9, rows),
            "colour": random.choice(["red", "green", "blue", "grey"], rows),
            "town": [f"town {number}" for number in random.integers(0, 70, rows)],
            "grade": pl.Series(
                random.choice(["low", "medium", "high"], rows), dtype=pl.Enum(["low", "medium", "high"])
            ),
            "member": random.random(rows) < 0.4,
            "joined": [dt.date(2020, 1, 1) + dt.timedelta(int(days)) for days in random.integers(0, 900, rows)],
        }
    )
    signal = X.select(
        pl.col("size") + (pl.col("colour") == "red") + pl.col("member") + pl.col("grade").to_physical() / 2
        + 3 * (pl.col("town").str.slice(5).cast(int) % 2) + (pl.col("joined") > dt.date(2021, 3, 1))
    ).to_series().to_numpy() + 0.3 * random.normal(size=rows)  # fmt: skip
    X = X.select(pl.when(pl.Series(random.random(rows) > 0.08)).then(pl.col(name)).alias(name) for name in X.columns)
    return X, np.array(["a", "b", "c"])[np.searchsorted(np.quantile(signal, [0.3, 0.7]), signal)], signal


def orders(rows=600, seed=0, zone=None, in_order=True):
    """Orders with a time, a remark and two plain columns, all with blanks; two classes; and a numeric target.

    The target depends on the weekday, the time of day, the season, the day of the month, two words and the price.
    """
    random = np.random.default_rng(seed)
    minutes = random.integers(0, 3 * 365 * 1440, rows)
    moments = np.datetime64("2021-01-01", "us") + (np.sort(minutes) if in_order else minutes) * np.timedelta64(1, "m")
    when = pl.Series("when", moments)
    if zone:
        when = when.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    fillers = "the box came on time and it was just as shown, très bien. Это хорошо! we'll order again (soon)".split()
    is_stale = random.random(rows) < 0.3
    is_fresh = random.random(rows) < 0.3
    remarks = []
    for stale, fresh in zip(is_stale, is_fresh, strict=True):
        words = list(random.choice([*fillers, "stalemate", "unstale"], random.integers(3, 9)))
        words += [random.choice(["stale", "Stale.", "STALE!", "“stale”", "half-stale"])] if stale else []
        words += [random.choice(["свежий", "Свежий,", "СВЕЖИЙ"])] if fresh else []
        remarks.append(" ".join(random.permutation(words)))
    price = random.normal(size=rows)
    signal = (
        2 * (when.dt.weekday() > 5).to_numpy() + 2 * when.dt.hour().is_between(7, 9).to_numpy()
        + 1.5 * when.dt.month().is_between(6, 8).to_numpy() + 1.5 * (when.dt.day() > 24).to_numpy()
    ) + 1.5 * is_fresh - 2 * is_stale + price / 2 + 0.2 * random.normal(size=rows)  # fmt: skip
    X = pl.DataFrame({"price": price, "when": when, "remark": remarks, "shop": random.choice(["a", "b", "c"], rows)})
    X = X.select(pl.when(pl.Series(random.random(rows) > 0.03)).then(pl.col(name)).alias(name) for name in X.columns)
    return X, np.where(signal > np.median(signal), "kept", "returned"), signal


def fitted(kind, rows=300, **settings):
    X, classes, numbers = mixed(rows)
    settings = {"n_estimators": 20} | settings if "Forest" in kind.__name__ else settings
    y = classes if "Classifier" in kind.__name__ else numbers
    return kind(**settings).fit(X, y), X, y


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def arrays(model):
    return {name: array.tobytes() for name, array in to_plain(model.model_.trees).items()}


def splits(model):
    """The conditions of a tree, in the order printed."""
    return [condition for _, condition in model.model_.trees[0].walk()]


def holds(condition, values):
    """Which rows of a matrix satisfy a condition, by its documented meaning."""
    own = values[:, condition.feature]
    if isinstance(condition, Blank):
        return np.isnan(own) == condition.blank
    if isinstance(condition, Categories):
        present = np.isin(own, condition.codes) != condition.negated
    else:
        present = (own > condition.value) == condition.above
    return np.where(np.isnan(own), condition.blank, present)


def rows_by_node(model, X, number=0):
    """Which rows reach each node, found from the conditions and not by the compiled walk."""
    values = matched_table(frame_of(X), model.model_.schema, 1).by_row(range(len(X)))
    tree, reached = model.model_.trees[number], {}
    for node, condition in tree.walk():
        reached[node] = reached[tree.parents[node]] & holds(condition, values) if node else np.ones(len(X), bool)
    return reached


# Quinlan's weather table, from "Induction of Decision Trees" (1986).
WEATHER = {
    "outlook": [{"s": "sunny", "o": "overcast", "r": "rainy"}[day] for day in "ssorrrossrsoor"],
    "temperature": "hot hot hot mild cool cool cool mild cool mild mild mild hot mild".split(),
    "humidity": "high high high high normal normal normal high normal normal normal high normal high".split(),
    "windy": ["TRUE" if day in (1, 5, 6, 10, 11, 13) else "FALSE" for day in range(14)],
}
PLAY = ["no" if day in (0, 1, 5, 7, 13) else "yes" for day in range(14)]


HOSTILE = ["<script>", 'a"b', "select", "x'; --", "</script><img src=x onerror=alert(1)>", "{{ 7*7 }}\\"]


def hostile(rows=400):
    """Names, categories and classes that would be code if they were not kept as text."""
    random = np.random.default_rng(0)
    X = {name: random.integers(0, 2, rows) for name in HOSTILE}
    y = np.array(["=1+1", "<b>&amp;", "'\"\\"])[sum(X.values()) % 3]
    X[HOSTILE[0]] = np.array(HOSTILE[3:5])[X[HOSTILE[0]]]
    return pl.DataFrame(X), y


AWKWARD = [
    *HOSTILE,
    "é ü",
    "名前",
    "a b",
    "a,b",
    "line\nbreak",
    "50%",
    "$1",
    "?",
    "None",
    "A",
    "a",
    "`",
    "[x]",
    "^a$",
    "*",
    "-1",
]


def random_column(random, rows):
    """Of any kind, with values at the edges of what it can hold."""
    codes = random.integers(0, random.choice([2, 5, 80]), rows)
    kinds = [
        lambda: random.normal(size=rows) * 10.0 ** random.integers(-12, 12),
        lambda: 1_700_000_000 + codes,
        lambda: 1 + codes * 1e-15,
        lambda: np.array([-np.inf, -1e300, 0, 5e-324, 0.1, 1e300, np.inf])[codes % 7],
        lambda: codes % 2 == 0,
        lambda: np.datetime64("1969-12-01") + codes,
        lambda: np.datetime64("2024-03-01T23:00", "us") + codes * random.choice([1, 10**6, 3600 * 10**6]),
        lambda: [f"{AWKWARD[code % len(AWKWARD)]}{code // len(AWKWARD) or ''}" for code in codes],
        lambda: pl.Series(np.array(["low", "it's", "high"])[codes % 3], dtype=pl.Enum(["low", "it's", "high", "top"])),
    ]
    values = pl.Series(kinds[random.integers(len(kinds))]())
    return values.set(pl.Series(random.random(rows) < random.choice([0, 0.2])), None), codes


def random_model(seed):
    """Any estimator with any settings, on a table with awkward names and values; and that table."""
    random, kind = np.random.default_rng(seed), ESTIMATORS[seed % 4]
    rows, names = random.choice([30, 300]), random.permutation([name for name in AWKWARD if name != "A"])[:5].tolist()
    columns, codes = zip(*(random_column(random, rows) for _ in names), strict=True)
    X, signal = (
        pl.DataFrame(dict(zip(names, columns, strict=True))),
        sum(own % 3 for own in codes[:3]) + random.integers(0, 2, rows),
    )
    classes = [np.array(["=1+1", "it's", 'a"b']), np.array([-1, 7]), np.array([False, True])][random.integers(3)]
    y = classes[signal % len(classes)] if "Classifier" in kind.__name__ else signal * 0.1
    if "Forest" in kind.__name__:
        settings = {"n_estimators": 20, "max_depth": random.choice([3, 30])}
        settings |= (
            {"voting": random.choice(["calibrated", "calibrated", "soft", "hard"])}
            if "Classifier" in kind.__name__
            else {}
        )
    else:
        settings = {"multiway": random.random() < 0.4, "prune": random.random() < 0.2}
    return kind(**settings).fit(X, y), X
