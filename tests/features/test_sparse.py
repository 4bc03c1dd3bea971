"""A sparse matrix behaves as its dense twin does, at a cost that follows its stored values."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble

import whytree
from whytree.errors import WhytreeError
from whytree.explain import editing, shap
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.kernels.layout import NODE
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF
from whytree.kernels.predict.row_sets import BLOCK_ROWS
from whytree.model import patterns, prediction
from whytree.table import sparse as sparse_tables
from whytree.table.frames import frame_of, training_table
from whytree.table.repeats import short_hashes

PLAIN = {"max_features": "sqrt", "min_samples_leaf": 1, "splitter": "best", "voting": "soft", "random_state": 0}


@pytest.fixture(autouse=True)
def _small_matrices_stay_sparse(monkeypatch):
    monkeypatch.setattr(sparse_tables, "SMALL_CELLS", 0)
    monkeypatch.setattr(sparse_tables, "FULL_SHARE", 0.3)
    monkeypatch.setattr(prediction, "MAX_DENSE_WIDTH", 0)


def awkward(seed: int, rows: int = 200, columns: int = 60) -> np.ndarray:
    """Mostly zeros, with ties, negatives, infinities, blanks, a full column, and an empty row and column."""
    random = np.random.default_rng(seed)
    values = np.where(
        np.arange(columns) % 2, random.normal(size=(rows, columns)), random.integers(-2, 4, (rows, columns))
    )
    X = values * (random.random((rows, columns)) < 0.08)
    X[:, 7] = random.normal(size=rows)
    X[:, 10] = -np.abs(X[:, 10])
    X[:, 11] = np.abs(X[:, 11])
    X[[3, 4, 5], [20, 21, 22]] = np.inf, -np.inf, np.nan
    X[:, 0] = X[9] = 0
    return X


def answers(X: np.ndarray) -> np.ndarray:
    return np.clip(np.nan_to_num(X), -3, 3) @ np.random.default_rng(0).normal(size=X.shape[1])


def coded(X):
    return encode(training_table(frame_of(X), None, 1), 1)


def untidy(X: np.ndarray):
    """Compressed rows with each value stored as two halves, some zeros stored, no order, and long indices."""
    random = np.random.default_rng(0)
    rows, columns = np.nonzero((X != 0) | (random.random(X.shape) < 0.01))
    order = np.lexsort((random.random(2 * len(rows)), np.tile(rows, 2)))
    starts = np.append(0, np.cumsum(2 * np.bincount(rows, minlength=len(X))))
    matrix = sparse.csr_array((np.tile(X[rows, columns] / 2, 2)[order], np.tile(columns, 2)[order], starts), X.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def notes_of(work, *arguments) -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work(*arguments)
    return [str(note.message) for note in caught]


def one_hot(rows: int, sizes: tuple[int, ...], seed: int = 0) -> np.ndarray:
    random = np.random.default_rng(seed)
    return np.hstack([np.eye(size)[random.permutation(np.arange(rows) % size)] for size in sizes])


FORMS = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix, sparse.dok_array, untidy]


@pytest.mark.parametrize("form", FORMS)
def test_each_column_is_coded_as_in_the_dense_twin(form):
    X = awkward(FORMS.index(form))
    ours = coded(form(X))
    assert (ours.surveys == coded(X).surveys).all()
    assert ours.matrix_columns[:2].tolist() == [7, 22] and len(ours.codes.columns) == 2
    codes = ours.sparse
    shape = (len(X), len(codes.columns))
    by_row = sparse.csr_array((codes.levels_by_row + 1, codes.features, codes.row_starts), shape)
    by_feature = sparse.csc_array((codes.levels_by_feature + 1, codes.rows, codes.feature_starts), shape)
    assert by_row.has_canonical_format and (by_row != by_feature).nnz == 0
    stored = by_row.toarray()
    for feature, column in enumerate(ours.matrix_columns[2:]):
        distinct, levels = np.unique(X[:, column], return_inverse=True)
        assert codes.columns[feature][["levels", "zero"]].item() == (len(distinct), levels[9])
        assert (stored[:, feature] == (levels + 1) * (X[:, column] != 0)).all()


def test_cuts_get_the_thresholds_and_the_columns_of_the_dense_twin():
    X = awkward(0)
    ours, twin = coded(sparse.csr_array(X)), coded(X)
    cuts = np.array(
        [(n, low) for n, c in enumerate(ours.matrix_columns) for low in range(twin.surveys["levels"][c] - 1)]
    )
    results = []
    for each, numbers in ((ours, cuts[:, 0]), (twin, ours.matrix_columns[cuts[:, 0]])):
        nodes = np.zeros(len(cuts) + 1, NODE)
        nodes["rule"] = [*(numbers << COLUMN_SHIFT), LEAF]
        nodes["test"][:-1] = cuts[:, 1] << 32 | cuts[:, 1] + 1
        each.place_thresholds([nodes], 1)
        results.append(nodes)
    assert (results[0] == results[1]).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_other_types_are_their_numbers(dtype):
    X = np.abs(np.nan_to_num(awkward(1), posinf=0, neginf=0)).astype(dtype)
    assert coded(sparse.csr_array(X)).fingerprint == coded(X.astype(float)).fingerprint


def test_a_matrix_that_stores_nothing_gives_one_leaf():
    model = whytree.DecisionTreeRegressor().fit(sparse.csr_array((50, 40)), np.arange(50.0))
    assert (model.predict(sparse.csr_array((3, 40))) == 24.5).all()


@pytest.mark.filterwarnings("ignore")
def test_the_users_matrix_is_left_as_it_was():
    X = awkward(2)
    for matrix in (
        untidy(X),
        sparse.csr_array(X)[:, np.arange(60)[::-1]],
        sparse.csc_array(X),
        sparse.csr_array(X != 0)[:, np.arange(60)[::-1]],
    ):
        before = pickle.dumps((matrix.data, matrix.indices, matrix.indptr))
        whytree.DecisionTreeRegressor(categorical_features=[2]).fit(matrix, answers(X)).predict(matrix)
        model = whytree.DecisionTreeRegressor().fit(matrix, answers(X))
        model.predict(matrix), model.importance(matrix, answers(X)), model.similar(matrix[[0]], matrix)
        assert pickle.dumps((matrix.data, matrix.indices, matrix.indptr)) == before and matrix.data.flags.writeable


@pytest.mark.parametrize(("array", "place", "value"), [("indices", 5, 60), ("indices", 0, -1), ("indptr", 3, 10**6)])
def test_a_damaged_matrix_is_refused(array, place, value):
    matrix = sparse.csr_array(awkward(0))
    getattr(matrix, array)[place] = value
    with pytest.raises(WhytreeError, match="damaged"):
        frame_of(matrix)


def test_a_matrix_of_the_wrong_shape_or_type_is_refused():
    with pytest.raises(WhytreeError, match="1 dimension"):
        frame_of(sparse.coo_array(np.ones(3)))
    with pytest.raises(WhytreeError, match="real numbers"):
        frame_of(sparse.eye(3) * 1j)


@pytest.mark.parametrize("rows", [2, 65, BLOCK_ROWS + 70])
def test_sparse_rows_reach_the_leaves_that_dense_ones_do(rows):
    X, new = awkward(3), awkward(4, max(rows, 10))[-rows:]
    new[-1, 1:20] = np.nan
    y = np.digitize(answers(X), [-1, 1])
    model = whytree.RandomForestClassifier(10, **PLAIN | {"min_samples_leaf": 2}).fit(sparse.csr_array(X), y).model_
    ours, twin = model.table_for(untidy(new), 1), model.table_for(new, 1)
    walker = model.walker
    assert (walker.leaves(ours, 2) == walker.leaves(twin, 1)).all()
    for hard in (False, True):
        assert (walker.sums(ours, 2, hard) == walker.sums(twin, 1, hard)).all()
    random = np.random.default_rng(0)
    drawn, places = random.integers(256, size=(10, 25), dtype=np.uint8), random.integers(-20, 200, rows)
    for mine, theirs in zip(*(walker.out_of_bag(each, drawn, 2, places=places) for each in (ours, twin)), strict=True):
        assert (mine == theirs).all()


def test_an_imported_forest_predicts_as_its_source():
    X = sparse.csr_array(np.nan_to_num(awkward(5), posinf=0, neginf=0))
    source = ensemble.RandomForestRegressor(3, random_state=0).fit(X[:150], answers(X.toarray())[:150])
    assert np.allclose(whytree.from_sklearn(source).predict(X), source.predict(X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("multiway", [False, True])
def test_columns_of_categories_leave_the_rest_sparse(multiway):
    X = awkward(6, 400)
    X[:, 1] = np.arange(400) % 70 - 3
    X[:, 2] = np.arange(400) % 9 * (X[:, 2] != 0)
    y = (answers(X[:, 2:]) + 3 * (X[:, 1] % 3) > 3).astype(int)
    options = {"categorical_features": [1, 2], "multiway": multiway, "prune": False}
    model = whytree.DecisionTreeClassifier(**options).fit(sparse.csr_array(X), y)
    assert model.model_.schema[1].category_count == 70 and model.score(X, y) == 1
    X[::5, 1] = 500
    assert model.model_.table_for(sparse.csc_array(X), 1).is_thin
    assert (model.apply(sparse.csc_array(X)) == model.apply(X)).all()


def dummies(is_sparse: bool) -> pd.DataFrame:
    random = np.random.default_rng(0)
    columns = {"age": random.integers(18, 80, 300), "city": random.integers(40, size=300), "job": np.arange(300) % 9}
    frame = pd.get_dummies(pd.DataFrame(columns), columns=["city", "job"], sparse=is_sparse)
    frame.insert(5, "plan", random.choice(["basic", "full"], 300))
    return frame


def test_a_frame_of_sparse_columns_stays_sparse():
    frame, twin = dummies(True), dummies(False)
    y = (twin["job_3"] | twin["city_7"] | (twin["age"] > 60)) ^ (twin["plan"] == "full")
    ours = coded(frame)
    assert ours.sparse is not None and ours.table.schema == coded(twin).table.schema
    assert ours.fingerprint == coded(twin).fingerprint
    model = whytree.DecisionTreeClassifier(prune=False).fit(frame, y)
    reordered = frame.iloc[:, ::-1].assign(extra=frame["job_0"])
    assert model.model_.table_for(reordered, 1).is_thin
    assert (model.predict(reordered) == y).all() and (model.predict(twin) == y).all()
    with pytest.raises(WhytreeError, match="held true and false"):
        model.predict(frame.assign(job_3=frame["job_3"] * 2))


def test_a_date_beside_sparse_columns_gives_the_model_of_the_dense_twin():
    days = pd.date_range("2024-01-01", periods=300)
    frames = [dummies(is_sparse).assign(day=days) for is_sparse in (True, False)]
    models = [whytree.DecisionTreeClassifier(time=None, random_state=0).fit(X, days.day_of_week > 4) for X in frames]
    assert models[0].to_text() == models[1].to_text() and (models[0].predict(frames[0]) == (days.day_of_week > 4)).all()


def test_rows_have_the_hashes_of_their_dense_twins():
    X = awkward(7)
    X[:, 1] = np.arange(200) % 5
    tables = [training_table(frame_of(each).with_categories([1]), None, 1) for each in (untidy(X), X)]
    for by_label in ([], [1]):
        assert np.array_equal(*(short_hashes(table, range(5, 200), by_label) for table in tables))


def test_copied_rows_are_found_by_their_sparse_columns():
    X = np.delete(awkward(8), 7, axis=1)
    y = (answers(X) > 0).astype(np.int16)
    assert copies_in(coded(sparse.csr_array(X)), y, None) is None
    twice = np.vstack([X, X])
    copies = copies_in(coded(sparse.csr_array(twice)), np.tile(y, 2), None)
    assert (copies.groups == copies_in(coded(twice), np.tile(y, 2), None).groups).all()
    # Rows of two small categories repeat, but no more than chance explains.
    natural = one_hot(900, (9, 10))
    assert copies_in(coded(sparse.csr_array(natural)), natural[:, :6].sum(axis=1).astype(np.int16), None) is None


def test_a_sparse_column_that_gives_the_target_away_is_named():
    X = awkward(9, 600)
    y = np.arange(600) % 9 == 0
    model = whytree.DecisionTreeClassifier(max_depth=1)
    assert not notes_of(model.fit, sparse.csr_array(X), y)
    X[:, 31] = y * np.linspace(1, 2, 600)
    (note,) = notes_of(model.fit, sparse.csr_array(X), y)
    assert note.startswith('"x31" gives the target away')


@pytest.mark.parametrize("most_bytes", [0, 1 << 20])
def test_one_hot_groups_are_found(monkeypatch, most_bytes):
    monkeypatch.setattr(patterns, "_MAX_HELD_BYTES", most_bytes)
    X = np.column_stack([awkward(0, 900)[:, 7], np.delete(one_hot(900, (20, 30, 5)), 20, axis=1)])
    groups = patterns.deferred_groups(coded(sparse.csr_array(X))).get()
    assert groups == (((*range(1, 21),), True), ((*range(21, 50),), False), ((*range(50, 55),), True))
    unrelated = sparse.csr_array(np.random.default_rng(0).random((900, 200)) < 0.01)
    assert not patterns.deferred_groups(coded(unrelated)).get()


def test_new_rows_get_the_notes_of_their_dense_twins():
    X = np.abs(np.nan_to_num(awkward(10, 1000), posinf=0, neginf=0))
    X[:, 3] = 1 + X[:, 7]
    X[:, 5] = np.arange(1000) % 10 == 0
    model = whytree.DecisionTreeRegressor(max_depth=4).fit(sparse.csr_array(X), X[:, 3] + 4 * X[:, 5] + X[:, 7])
    assert not notes_of(model.predict, sparse.csr_array(X))
    for column, value, words in ((3, 0, "outside"), (5, 9, "outside"), (5, np.nan, "blank"), (5, 1, "moved")):
        new = X.copy()
        new[200:, [3, 7] if column == 3 else column] = value
        notes = notes_of(model.predict, sparse.csr_array(new))
        assert notes == notes_of(model.predict, new) and any(words in note for note in notes)


def test_one_record_among_many_sparse_columns_is_no_news():
    X = sparse.random(300, 400, density=0.02, format="csr", random_state=0)
    X = sparse.hstack([X, sparse.csr_matrix(np.arange(300.0)[:, None] % 7 // 6 / 2)], "csr")
    model = whytree.DecisionTreeRegressor(max_depth=2).fit(X, X[:, -1].toarray()[:, 0] + np.arange(300) % 5 / 9)
    assert not notes_of(model.predict, X[[6]] * 3)
    assert "outside the training range" in notes_of(model.predict, X[[6, 13, 20]] * 3)[0]


@pytest.mark.filterwarnings("ignore")
def test_explanations_are_those_of_the_dense_twin():
    X, new = awkward(11, 300), awkward(12, 300)
    new[:, 13] = 2 * new[:, 7]
    model = whytree.DecisionTreeClassifier(prune=False).fit(X, answers(X) > 0)
    matrix = sparse.csr_array(new)
    assert (model.rules().predict(matrix) == model.predict(new)).all()
    ours, twin = model.importance(matrix, answers(new) > 0), model.importance(new, answers(new) > 0)
    assert dict(ours) == pytest.approx(dict(twin)) and ours.spread == pytest.approx(twin.spread)
    assert [each.columns for each in ours.stand_ins] == [each.columns for each in twin.stand_ins] == [("x7", "x13")]
    assert str(model.similar(matrix[[1]], matrix)) == str(model.similar(new[1], new))
    assert str(model.explain(matrix[:9])) == str(model.explain(new[:9]))


@pytest.mark.filterwarnings("ignore")
def test_the_report_and_the_regions_are_those_of_the_dense_twin(tmp_path):
    pytest.importorskip("matplotlib")
    X, new = (np.nan_to_num(awkward(seed), posinf=0, neginf=0) for seed in (13, 14))
    model = whytree.DecisionTreeRegressor(max_depth=4).fit(X, X[:, 7] + 3 * X[:, 11])
    pages, images = [], []
    for rows in (sparse.csr_array(new), new):
        model.report(tmp_path / "page.html", rows, new[:, 7] + 3 * new[:, 11])
        pages.append((tmp_path / "page.html").read_text())
        images.append(model.plot_regions(rows, new[:, 7], [7, 11]).axes[1].images[0].get_array())
    assert pages[0] == pages[1] and (images[0] == images[1]).all()


def test_a_forest_finds_changes_to_a_sparse_row_that_keep_its_groups_whole(monkeypatch):
    monkeypatch.setattr(editing, "_SPARSE_FROM", 0)
    X = sparse.csr_array(one_hot(900, (40, 30)))
    y = X[:, [33, 45]].sum(axis=1) > 0
    model = whytree.RandomForestClassifier(10, **PLAIN).fit(X, y)
    row = X[[int(y.argmin())]]
    found = model.what_if(row)
    on = [f"x{column}" for column in sorted(row.indices)]
    wanted = [{on[0]: 0, "x33": 1}, {on[1]: 0, "x45": 1}]
    assert len(found) == 2 and all(change.changes in wanted for change in found)


def test_the_fewer_points_of_a_deep_tree_integrate_its_steepest_products():
    points, weights = shap._quadrature(2000)
    assert len(points) < 250
    assert weights @ points**1999 == pytest.approx(1 / 2000, rel=1e-10)


@pytest.mark.filterwarnings("ignore")
def test_memory_follows_the_stored_values(tmp_path):
    size = 20_000  # a byte for each cell would be 400 MB
    random = np.random.default_rng(0)
    columns = np.minimum(random.zipf(1.3, 4 * size), size) - 1
    X = sparse.csr_array((np.ones(4 * size), (np.arange(4 * size) // 4, columns)), (size, size))
    y = X[:, [3, 8]].sum(axis=1)
    forest = whytree.RandomForestRegressor(4, max_depth=8, **{name: PLAIN[name] for name in PLAIN.keys() - {"voting"}})
    forest.fit(X[:200], y[:200]).predict_interval(X[:200])  # so that compiling is not measured
    tracemalloc.start()
    try:
        forest.fit(X, y).predict_interval(X)
        forest.evaluate(X, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 60e6
    forest.save(tmp_path / "model")
    assert (whytree.load(tmp_path / "model").predict(X) == forest.predict(X)).all()
