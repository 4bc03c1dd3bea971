"""Saving and opening models."""

import json
import pickle
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from samples import ESTIMATORS, arrays, fitted, outputs, random_model

import whytree
from whytree import DecisionTreeClassifier, ModelFileError, RandomForestClassifier
from whytree.writing import whole_file


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_model_comes_back_whole(kind, tmp_path):
    settings = {"oob_score": True, "n_estimators": 24} if "Forest" in kind.__name__ else {}
    settings |= {"class_weight": {"a": 0.3}} if "Classifier" in kind.__name__ else {}
    model, X, _ = fitted(kind, rows=1200, **settings)
    model.save(tmp_path / "m")
    copy = whytree.load(tmp_path / "m")
    assert (type(copy), copy.get_params(), copy.to_text()) == (kind, model.get_params(), model.to_text())
    assert (arrays(copy), copy.model_.score, copy.model_.schema) == (
        arrays(model),
        model.model_.score,
        model.model_.schema,
    )
    assert outputs(copy, X).tobytes() == outputs(model, X).tobytes()
    for name in {name for name in vars(model) if name.endswith("_")} - {
        "model_",
        "oob_decision_function_",
        "oob_prediction_",
    }:
        np.testing.assert_array_equal(getattr(copy, name), getattr(model, name))
    copy.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


@pytest.mark.parametrize(
    "y", [[True, False], np.array(["x", "yy"]), np.array([1, 2], np.int8), [1.0, 2.0], ["é", 3], [2**62, 1]]
)
def test_classes_keep_their_type(y, tmp_path):
    model = DecisionTreeClassifier().fit([[0], [1]], y)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(whytree.load(tmp_path / "m").classes_, model.classes_, strict=True)


def rewritten(path, change, forge=True):
    """A copy that is a sound archive, with its parts changed and, if it is to `forge` them, checksums to match."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    change(parts)
    if forge:
        del parts["checksums.json"]
        parts["checksums.json"] = json.dumps({name: zlib.crc32(parts[name]) for name in sorted(parts)}).encode()
    with zipfile.ZipFile(path.with_name("changed"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, bytes(content))
    return path.with_name("changed")


@pytest.fixture
def saved(tmp_path):
    model, X, _ = fitted(RandomForestClassifier, rows=1500, n_estimators=2, max_depth=4, max_features=None)
    model.save(tmp_path / "m")
    return tmp_path / "m", X, model.predict_proba(X)


def test_a_cut_or_flipped_file_is_refused_or_unharmed(saved):
    path, X, expected = saved
    content = path.read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for trial in range(300):
        place = int(random.integers(len(content)))
        rest = bytes([content[place] ^ 1 << trial % 8]) + content[place + 1 :] if trial % 5 else b""
        path.write_bytes(content[:place] + rest)
        try:
            assert (whytree.load(path).predict_proba(X) == expected).all()
        except ModelFileError:
            refused += 1
    assert refused > 150


def test_arrays_altered_behind_a_good_checksum_are_refused_or_safe_to_use(saved):
    path, X, _ = saved
    random = np.random.default_rng(0)
    refused = 0

    def change(parts):
        part = parts[random.choice([name for name in parts if parts[name] and not name.endswith(".json")])]
        part[random.integers(len(part))] = random.choice([0, 1, 2, 5, 127, 255])

    for _ in range(400):
        try:
            model = whytree.load(rewritten(path, change))
        except ModelFileError:
            refused += 1
            continue
        np.testing.assert_allclose(model.predict_proba(X.head(200)).sum(axis=1), 1, atol=1e-4)
        assert "→" in model.to_text()
    assert 100 < refused < 400


def test_a_part_edited_with_a_zip_tool_is_refused(saved):
    def change(parts):
        parts["threshold"][5] ^= 1

    whytree.load(rewritten(saved[0], change))
    with pytest.raises(ModelFileError):
        whytree.load(rewritten(saved[0], change, forge=False))


def test_a_small_file_cannot_ask_for_much_memory(saved):
    def change(parts):
        parts["model.json"] += b" " * 50_000_000

    with pytest.raises(ModelFileError) as caught:
        whytree.load(rewritten(saved[0], change))
    assert "too large" in str(caught.value.__cause__)


def test_a_model_that_packs_unusually_well_still_opens(tmp_path):
    names = ["a" * 6_000_000, "b" * 6_000_000]
    DecisionTreeClassifier().fit({"x": names}, [0, 1]).save(tmp_path / "m")
    assert whytree.load(tmp_path / "m").predict({"x": names}).tolist() == [0, 1]


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps(print), b"PK\5\6" + bytes(18)])
def test_a_foreign_file_is_refused(content, tmp_path):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelFileError, match="not a whytree model"):
        whytree.load(tmp_path / "m")


@pytest.mark.parametrize("seed", range(24))
def test_any_model_predicts_the_same_once_saved(seed, tmp_path):
    model, X = random_model(seed)
    model.save(tmp_path / "m")
    copy = whytree.load(tmp_path / "m")
    assert (outputs(copy, X).tobytes(), copy.to_text()) == (outputs(model, X).tobytes(), model.to_text())


def test_a_newer_file_says_to_upgrade(saved):
    def change(parts):
        parts["model.json"] = json.dumps(json.loads(parts["model.json"]) | {"version": 99}).encode()

    with pytest.raises(ModelFileError, match="upgrade whytree"):
        whytree.load(rewritten(saved[0], change))


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "m").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "m") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m", b"old")]


SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.whytree")), ids=lambda path: path.stem)
def test_a_file_of_each_format_version_still_opens_and_predicts_the_same(path):
    expected = json.loads((SAVED / "outputs.json").read_text())[path.name]
    np.testing.assert_allclose(
        outputs(whytree.load(path), whytree.read_table(SAVED / "rows.parquet")), expected, rtol=1e-12
    )


SECOND = SAVED / "0.2.0"


@pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")
@pytest.mark.parametrize("name", json.loads((SECOND / "answers.json").read_text()))
def test_a_file_of_the_second_release_keeps_its_answers_ranges_and_settings(name):
    expected = json.loads((SECOND / "answers.json").read_text())[name]
    model = whytree.load(SECOND / f"{name}.whytree")
    rows = whytree.read_table(SECOND / "rows.parquet")
    for method, answers in expected["answers"].items():
        are_classes = isinstance(answers[0], str)
        found = np.ravel(getattr(model, method)(rows)).tolist()
        assert found == (answers if are_classes else pytest.approx(answers, rel=1e-12))
    assert {name: model.get_params()[name] for name in expected["settings"]} == expected["settings"]
    assert model.fixed_ == expected["fixed"]
