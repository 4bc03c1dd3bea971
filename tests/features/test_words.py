import re
import zipfile

import numpy as np
import polars as pl
import pytest
from samples import ESTIMATORS, arrays, orders, outputs, rows_by_node

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor, load
from whytree.features.coding import encode
from whytree.features.words import SEPARATORS, lower_cases, words_in
from whytree.learn.fitting import table_to_learn
from whytree.table.frames import frame_of


def column_of(texts):
    return table_to_learn(frame_of({"text": texts}), None, 1).schema[0]


def prose(rows, n_words, length, seed=0):
    """Texts of made-up words, and by row and word whether the text has it. Earlier words are commoner."""
    random = np.random.default_rng(seed)
    picks = (n_words ** random.random((rows, length))).astype(int) - 1
    names = np.array(["w" + "".join(chr(97 + int(digit)) for digit in str(number)) for number in range(n_words)])
    return [" ".join(row) for row in names[picks].tolist()], picks, names


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Braund, Mrs. Owen (Harris)", "braund mrs owen harris"),
        ("don’t BUY—it's “stale”…😀ever\u00a0again", "don t buy it s stale ever again"),
        ("ÉTÉ, İstanbul; Очень ПЛОХО!", "été istanbul очень плохо"),
        ("यह अच्छा है। 맛이 좋다.", "यह अच्छा है 맛이 좋다"),
        ("5_stars\tline\r\nbreak", "5 stars line break"),
    ],
)
def test_what_a_word_is(text, words):
    assert words_in(text) == words.split(" ")


def test_the_tables_that_exports_read_are_the_whole_definition():
    separators = {chr(code) for first, last in SEPARATORS for code in range(first, last + 1)}
    for letter in map(chr, range(0x20000)):
        assert words_in(letter) == ([] if letter in separators else [lower_cases().get(letter, letter)])
    assert not lower_cases().keys() & set(lower_cases().values())


def picks(options, rows=600, seed=0):
    return np.random.default_rng([seed, len(options)]).choice(options, rows).tolist()


LEVELS = ["Junior", "Senior", "Lead", "Chief", "Trainee", "Acting"]
FIELDS = ["Data", "Sales", "Civil", "Legal", "Stock", "Audit", "Safety"]
ROLES = ["Engineer", "Manager", "Clerk", "Analyst", "Officer", "Adviser", "Planner", "Buyer"]
SURNAMES = ["".join(picks(list("aeioubcdfgklmnprst"), 7, seed)).title() for seed in range(600)]


@pytest.mark.parametrize("rows", [600, 20_000])
def test_short_titles_are_prose_however_often_they_repeat(rows):
    titles = map(" ".join, zip(*(picks(options, rows) for options in (LEVELS, FIELDS, ROLES)), strict=True))
    assert set(column_of([*titles]).words) == {word.lower() for word in LEVELS + FIELDS + ROLES}


def test_of_names_only_the_common_words_are_kept():
    names = [f"{name}, {title}. {name[::-1]}" for name, title in zip(SURNAMES, picks(["Mr", "Mrs"]), strict=True)]
    assert set(column_of(names).words) == {"mr", "mrs"}


@pytest.mark.parametrize(
    "texts",
    [
        [f"{name}.{role}@example.com" for name, role in zip(SURNAMES, picks(ROLES), strict=True)],
        [f"https://example.com/{role}/{name}" for name, role in zip(SURNAMES, picks(ROLES), strict=True)],
        [f"{role}-{number:05}" for number, role in enumerate(picks(ROLES))],
        [f"{role} {number:05}" for number, role in enumerate(picks(ROLES))],
        [f"{area}{number % 9} {number}AB" for number, area in enumerate(picks(["SW", "NE", "EC"]))],
        [f"+44 20 {number:04} 0000" for number in range(600)],
        picks([f"{side} {name}" for side in ("North", "South") for name in SURNAMES[:60]], 6000),
        picks([f"{level} {role}" for level in LEVELS for role in ROLES]),
    ],
    ids=["e-mail", "link", "code", "spaced code", "postcode", "telephone", "towns", "a few titles"],
)
def test_ids_addresses_codes_and_categories_are_not_prose(texts):
    assert column_of(texts).kind == "category"


def test_a_word_must_be_in_six_different_texts():
    texts = [f"{name} wrote in" for name in SURNAMES[:100]]
    texts[:11] = [f"{text} {'five' if place < 5 else 'six'}" for place, text in enumerate(texts[:11])]
    assert column_of(texts + texts[:5] * 9).words == ("six",)


@pytest.mark.parametrize("criterion", ["entropy", "gini", "squared_error"])
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 7}, {"max_leaf_nodes": 12}])
@pytest.mark.parametrize("seed", range(3))
def test_every_split_is_the_best_of_all_words(criterion, limits, seed):
    texts, chosen, names = prose(300, 40, 6, seed)
    has = (chosen[:, :, None] == np.arange(len(names))).any(axis=1)
    random = np.random.default_rng(seed)
    numbers = has[:, :12] @ random.normal(size=12) + random.normal(size=300)
    weights = random.integers(1, 4, 300) if seed else np.ones(300)
    if criterion == "squared_error":
        y = numbers * 1e3 + 1e9
        model = DecisionTreeRegressor(prune=False, **limits)
    else:
        y = np.digitize(numbers, [0] if seed == 1 else [-1, 0, 1])
        model = DecisionTreeClassifier(criterion=criterion, prune=False, **limits)
    model.fit({"text": texts}, y, sample_weight=weights)
    offered = has[:, np.isin(names, column_of(texts).words)]

    def cost(rows):
        if criterion == "squared_error":
            return weights[rows] @ (y[rows] - np.average(y[rows], weights=weights[rows])) ** 2
        totals = np.bincount(y[rows], weights[rows])
        shares = totals[totals > 0] / totals.sum()
        return totals.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))

    tree = model.model_.trees[0]
    reached = rows_by_node(model, pl.DataFrame({"text": texts}))
    least = limits.get("min_samples_leaf", 1)
    for node, rows in reached.items():
        assert rows.sum() == tree.sizes[node]
        sides = [(rows & word, rows & ~word) for word in offered.T]
        costs = [cost(yes) + cost(no) for yes, no in sides if min(yes.sum(), no.sum()) >= least]
        if not tree.is_leaf[node]:
            assert sum(cost(reached[child]) for child in tree.children(node)) == pytest.approx(min(costs), abs=1e-4)
        elif "max_leaf_nodes" not in limits:
            assert not costs or cost(rows) < 1e-9


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_dates_and_words_on_any_number_of_threads_and_through_a_file(kind, tmp_path):
    X, classes, numbers = orders(1500, zone="Asia/Tokyo")
    y = classes if "Classifier" in kind.__name__ else numbers
    settings = {"n_estimators": 24} if "Forest" in kind.__name__ else {}
    model = kind(n_jobs=1, **settings).fit(X[:1200], y[:1200])
    assert arrays(model) == arrays(kind(n_jobs=3, **settings).fit(X[:1200].to_pandas(), y[:1200]))
    assert model.score(X[1200:], y[1200:]) > 0.6
    assert {"stale", "свежий"} <= set(model.model_.schema[2].words)

    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert outputs(loaded, X).tobytes() == outputs(model, X).tobytes()
    assert np.allclose(np.concatenate([outputs(loaded, X[[row]]) for row in range(40)]), outputs(model, X[:40]))
    assert (loaded.time_, loaded.model_.score) == ("when", model.model_.score)


def test_a_model_holds_only_the_words_in_use_and_no_text(tmp_path):
    X, _, _ = orders()
    is_stale = [bool(re.search(r"(?i)\bstale\b", text or "")) for text in X["remark"]]
    model = DecisionTreeClassifier().fit(X.select("remark"), is_stale)
    assert 'remark contains "stale" → true' in model.to_text() and model.model_.schema[0].words == ("stale",)
    model.save(tmp_path / "m")
    assert "stalemate" not in zipfile.ZipFile(tmp_path / "m").read("model.json").decode()
    new = ["STALE", "unstale", "so… stale.", None, "", "12"]
    assert model.predict({"remark": new}).tolist() == [True, False, True, False, False, False]


def test_a_blank_text_can_be_asked_about():
    texts, _, _ = prose(300, 200, 5)
    texts[::3] = [None, "", "n/a", " "] * 25
    model = DecisionTreeClassifier().fit({"text": texts}, np.arange(300) % 3 == 0)
    assert "text is blank → true" in model.to_text() and model.get_n_leaves() == 2


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), RandomForestRegressor()])
def test_many_words_do_not_crowd_out_a_few_good_columns(model):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(3000, 3))).with_columns(text=pl.Series(prose(3000, 3000, 40)[0]))
    y = X[:, 0] * X[:, 1].sign() + X[:, 2] + 0.3 * random.normal(size=3000)
    errors = [1 - model.fit(rows[:2000], y[:2000]).score(rows[2000:], y[2000:]) for rows in (X, X.drop("text"))]
    assert errors[0] < 1.15 * errors[1]


def test_a_forest_gives_words_the_lead_where_they_say_most():
    texts, chosen, _ = prose(2000, 600, 15)
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 3))).with_columns(text=pl.Series(texts))
    y = np.isin(chosen, range(20, 120)).sum(axis=1) > np.isin(chosen, range(120, 600)).sum(axis=1)
    assert RandomForestClassifier(24).fit(X, y).word_share_ > 0.5


def test_words_are_stored_only_where_they_occur():
    texts, _, _ = prose(3000, 3000, 12)
    coded = encode(table_to_learn(frame_of({"text": texts}), None, 1), 1)
    words = set(coded.table.schema[0].words)
    n_stored = sum(len(words.intersection(text.split())) for text in texts)
    assert len(words) > 500 and len(coded.codes.columns) == 1
    assert len(coded.sparse.features) == len(coded.sparse.rows) == n_stored


def test_a_table_of_other_texts_is_not_the_training_table():
    texts, chosen, _ = prose(400, 300, 8)
    model = DecisionTreeClassifier().fit({"text": texts[:200]}, chosen[:200, 0] % 2).model_
    for rows, is_training in ((texts[199::-1], True), (texts[200:], False)):
        table = model.table_for({"text": rows}, 1, every_column=True)
        assert model.learned_from(table, 1) == model.overlaps(table) == is_training


def test_an_only_column_of_text_with_no_words_gets_a_note_through_both_doors(whytree):
    letters = np.random.default_rng(0).choice(list("这个产品非常不盒子今天价格"), (60, 9))
    table = pl.DataFrame({"review": ["".join(row) for row in letters], "y": np.arange(60) % 2})
    table.write_csv("t.csv")
    assert "put spaces between the words" in whytree("fit t.csv --target y").err
    with pytest.warns(UserWarning, match='the only column, "review"'):
        DecisionTreeClassifier().fit(table.drop("y"), table["y"])
