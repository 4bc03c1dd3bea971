"""Every format, in and out; and files of many batches."""

import datetime as dt
import gzip
import io
import json
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from whytree import WhytreeError, WhytreeWarning, read_table
from whytree.files import delimited, parquet, source
from whytree.files.reading import read_sheet
from whytree.table.sheet import ReadOptions

TABLE = pl.DataFrame(
    {
        "zip": ["01234", "02139", None],
        "pay": [0.1 + 0.2, -1e-12, None],
        "count": [1, None, 3],
        "member": [True, False, None],
        "day": [dt.date(2024, 3, 1), None, dt.date(1999, 12, 31)],
        "seen": [dt.datetime(2024, 3, 1), dt.datetime(2024, 3, 1, 9, 30), None],
        "name": ['=1+1, "Zoë"', "two\nlines", "<r>x</r>"],
    }
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
        for cell in (cell for row in page.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return path


def random_table(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([8, 60])
    words = ["north", "a, b", 'say "hi"', "x;y", "tab\there", "Zoë", "two\nlines", "it's", "back\\slash", "東京"]
    kinds = [
        lambda: random.integers(-(10 ** random.integers(1, 15)), 10**6, rows),
        lambda: np.round(random.normal(size=rows), 8) * 10.0 ** random.integers(-3, 4) + 0.5,
        lambda: random.random(rows) < 0.5,
        lambda: np.datetime64("1990-01-01") + random.integers(0, 20_000, rows),
        lambda: np.datetime64("1990-01-01", "us") + random.integers(0, 10**9, rows) * 10**6,
        lambda: random.choice(words, rows),
        lambda: [f"0{number}" for number in random.integers(100, 9999, rows)],
    ]
    columns = [pl.Series(f"c {i}", kinds[random.integers(len(kinds))]()) for i in range(random.integers(1, 6))]
    blanks = [column.scatter(random.integers(0, rows, 2), None) for column in columns]
    return pl.DataFrame([pl.Series("x", np.arange(rows) % 2 + 0.25), *blanks])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx", "t.parquet", "t.jsonl"])
def test_a_table_that_predict_writes_reads_back_the_same(whytree, seed, name):
    table = random_table(seed)
    table.select("x", y=pl.col("x") > 1).write_csv("train.csv")
    table.write_parquet("in.parquet")
    assert whytree("fit train.csv --target y -o m").status == whytree(f"predict m in.parquet -o {name}").status == 0
    assert_frame_equal(read_table(name)[:, : table.width], table, rel_tol=1e-15, abs_tol=0)


WRITERS = {
    "csv": lambda path: TABLE.write_csv(path),
    "tsv": lambda path: TABLE.write_csv(path, separator="\t"),
    "parquet": TABLE.write_parquet,
    "jsonl": TABLE.write_ndjson,
    "json": TABLE.write_json,
    "xlsx": lambda path: workbook(path, data=[TABLE.columns, *TABLE.rows()]),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("way", ["file", "gzip", "no suffix", "standard input"])
def test_every_format_by_every_way_gives_the_same_table(suffix, way, tmp_path, monkeypatch):
    WRITERS[suffix](path := tmp_path / f"t.{suffix}")
    content = path.read_bytes()
    if way == "standard input":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        path = "-"
    elif way != "file":
        path = tmp_path / (f"t.{suffix}.gz" if way == "gzip" else "t")
        path.write_bytes(gzip.compress(content) if way == "gzip" else content)
    assert_frame_equal(read_table(path), TABLE, rel_tol=1e-15, abs_tol=0)


def test_a_workbook_as_people_keep_one(tmp_path):
    rows = [
        [],
        [None, "Loans, 2024"],
        [],
        [None, "age", "pay", "pay", None],
        *([None, 20 + i, i / 3, "$1,200", "a"] for i in range(40)),
    ]
    rows[9][1] = "unknown"
    rows[11] = []
    path = workbook(
        tmp_path / "t.xlsx",
        Notes=[["Read me"], ["first"]],
        Loans=[*rows, [None, "Total", 9]],
        Other=[["a", "b"], [1, 2]],
    )
    with pytest.warns(WhytreeWarning) as caught:
        table = read_table(path)
    notes = " ".join(str(warning.message) for warning in caught)
    assert table.columns == ["age", "pay", "pay_2", "column_4"] and table.row(1) == (21, 1 / 3, 1200, "a")
    assert table.height == 39 and all(
        words in notes for words in ('sheet "Loans"', "first at row 10", "Loans, 2024", "Total")
    )
    assert read_table(path, sheet="other").rows() == read_table(path, sheet=3).rows() == [(1, 2)]
    with pytest.raises(WhytreeError, match='no sheet "4"; it has "Notes", "Loans" and "Other"'):
        read_table(path, sheet=4)


def test_cells_come_back_as_they_were_typed(whytree):
    Path("train.csv").write_text("x;y\n1,5;=a\n2,5;-b\n")
    typed = ["x;zip;day;Prediction", "1,50;007;1/3/24;mine", ";;;", '2,5;12.50;1 Mar 2024;"a;b"']
    Path("in.csv").write_text("\n".join([*typed, "", ";;;", ""]))
    whytree("fit train.csv --target y -o m")
    for name in ("out.csv", "out.xlsx", "out.jsonl"):
        assert 'the new one is "prediction_2"' in whytree(f"predict m in.csv -o {name}").err
    lines = Path("out.csv").read_text().splitlines()
    assert [line.rsplit(";", 3)[0] for line in lines] == typed and lines[1].endswith(";'=a;0,0;1,0")
    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows())
    assert [cell.value for cell in cells[1]] == ["1,50", "007", "1/3/24", "mine", "=a", 0, 1]
    assert (cells[3][1].value, cells[3][1].number_format, cells[1][4].data_type) == (12.5, "0.00", "s")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["zip"] == "007"


def test_a_file_with_no_header_may_lack_its_target(whytree):
    Path("train.csv").write_text("a,1,5\nb,1,6\na,2,5\nb,2,6\n")
    Path("new.csv").write_text("1,6\n2,5\n")
    whytree("fit train.csv --no-header --target column_1 -o m")
    assert [line.split(",")[2] for line in whytree("predict m new.csv --no-header").out.split()] == [
        "prediction",
        "b",
        "a",
    ]


def awkward_rows():
    """Only late rows show the order of day and month and the decimal mark, or hold anything odd."""
    lines = [f"{i % 9 + 1}/{i % 7 + 1}/2024;1.{i:03};{'ab'[i % 2]};{'no' if i % 9 < 4 else 'yes'}" for i in range(300)]
    lines[150:170] = [f'1/1/2024;unknown;"new\n{i % 2}";no' for i in range(20)]
    lines[200:230] = [";;;"] * 30
    return ["day;pay;kind;y", *lines, "25/12/2024;1.000,5;é;yes", "", ";;;"]


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        pytest.param(str, "utf-8", id="standard"),
        pytest.param(lambda text: text.replace("\n", "\r"), "utf-16", id="carriage returns"),
        pytest.param(lambda text: text.replace(";é", ';5" é'), "cp1252", id="a late stray quote"),
    ],
)
def test_where_batches_end_makes_no_difference(whytree, monkeypatch, change, encoding):
    Path("in.csv").write_bytes(change("\n".join(awkward_rows())).encode(encoding))
    Path("train.csv").write_text("day,pay,kind,y\n2024-01-02,1000,a,no\n2024-02-01,1000,a,yes\n2024-01-02,1000,b,yes\n")
    whytree("fit train.csv --target y -o m")

    def results():
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            warnings.simplefilter("always", WhytreeWarning)
            rows = read_table("in.csv").rows()
        return whytree("predict m in.csv"), rows, [str(warning.message) for warning in caught]

    whole = results()
    assert "20 other cells became blank" in whole[0].err and "line 152" in whole[0].err and "in 21 rows" in whole[0].err
    assert len(pl.read_csv(whole[0].out.encode(), separator=";", infer_schema=False)) == 301
    for name, value in {"_CHUNK_BYTES": 200, "_MIN_CHUNK_ROWS": 1, "BATCH_CELLS": 100}.items():
        monkeypatch.setattr(delimited, name, value)
    assert results() == whole


def test_a_column_that_turns_out_to_be_text_keeps_its_spelling_in_every_batch(tmp_path, monkeypatch):
    cells = [*(f"{n}.50" for n in range(150)), *["north", "south"] * 100, *(f"{n}.50" for n in range(3000))]
    pl.DataFrame({"row": "r", "x": cells}).write_csv(tmp_path / "t.csv")
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 5000)
    monkeypatch.setattr(delimited, "_MIN_CHUNK_ROWS", 1)
    assert read_sheet(tmp_path / "t.csv", ReadOptions()).cells["x"].to_list() == cells


def test_parquet_streams_in_order(whytree, monkeypatch):
    table = pl.DataFrame({"x": np.arange(9000), "y": np.arange(9000) // 10 % 2})
    table.write_parquet("t.parquet", row_group_size=700)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 10)
    whytree("fit t.parquet --target y --no-prune -o m")
    assert whytree("predict m t.parquet -o out.parquet").status == 0
    assert_frame_equal(pl.read_parquet("out.parquet").select("x", y="prediction"), table)


@pytest.mark.parametrize("late", ["007", "1,5", "north", "2024-13-01", "9" * 19, "1" * 19, " 5 ", "nan", "WORD", "?"])
@pytest.mark.parametrize("form", ["{}", "{}.5", "true", "2{}-01-01", "word", "ID-{}"])
def test_one_late_cell_counts_as_much_as_an_early_one(tmp_path, monkeypatch, late, form):
    def read(cells):
        pl.DataFrame({"i": "r", "x": cells}).write_csv(tmp_path / "t.csv")
        with warnings.catch_warnings(action="ignore"):
            return read_table(tmp_path / "t.csv")["x"]

    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 50_000)
    cells = [*(form.format(100 + i % 800) for i in range(30_000)), late]
    assert read(cells).to_list() == read(cells[::-1]).to_list()[::-1]


def far_corner(path):
    book = openpyxl.Workbook()
    book.active["A1"] = 1
    book.active["XFD1048576"] = 1
    book.save(path)


def packed_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", bytes(20_000_000))


REFUSED = {
    "limit for a file is 100,000": lambda path: path.write_text(("a," * 100_000 + "a\n") * 2),
    "line 3 .* larger than field limit": lambda path: path.write_text(f"a,b\n1,2\n{'x' * 17_000_000},3\n"),
    "line of over": lambda path: path.write_text("x" * 80_000_000),
    "unpacks to over 500 times": lambda path: path.write_bytes(gzip.compress(bytes(20_000_000))),
    "unpacks to": packed_workbook,
    "reaches to cell XFD1048576": far_corner,
    "damaged or cut short": lambda path: path.write_bytes(gzip.compress(b"a,b\n1,2\n" * 99)[:-9]),
    "cannot be read as JSON": lambda path: path.write_text('{"a": 1}\n{"a": '),
    "not an Excel workbook": lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_is_broken_or_past_a_limit_is_refused(message, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "FREELY_UNPACKED", 1 << 20)
    REFUSED[message](tmp_path / "t")
    with pytest.raises(WhytreeError, match=message):
        read_table(tmp_path / "t")


@pytest.mark.parametrize("odd", ["3,5", "3.5", " $3.50"])
@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_true_numbers_among_text_keep_their_value_and_come_back_as_given(whytree, odd, suffix):
    rows = [[1.234, "0,5", "123"], [7, "2,5", "x"], [odd, "1,5", "y"], [2.345, "0,5", "123"]]
    workbook("t.xlsx", data=[["a", "b", "y"], *rows])
    Path("t.jsonl").write_text("\n".join(json.dumps(dict(zip("aby", row, strict=True))) for row in rows))
    assert read_table(f"t.{suffix}")["a"].to_list() == [1.234, 7, 3.5, 2.345]
    whytree(f"fit t.{suffix} --target y -o m")
    for name in ("o.xlsx", "o.jsonl"):
        assert whytree(f"predict m t.{suffix} -o {name}").status == 0
    assert [list(row[:3]) for row in openpyxl.load_workbook("o.xlsx").active.values][1:] == rows
    assert [repr([*json.loads(line).values()][:3]) for line in Path("o.jsonl").read_text().splitlines()] == [
        *map(repr, rows)
    ]


@pytest.mark.parametrize("name", ["o.csv", "o.xlsx", "o.jsonl", "o.parquet"])
@pytest.mark.filterwarnings("ignore:.*")
def test_cells_of_any_type_can_be_carried_along(whytree, name):
    table = pl.DataFrame({"x": [1, 2], "y": ["a", "b"]})
    table.write_csv("t.csv")
    table.with_columns(raw=b"\0", wait=dt.timedelta(1), at=dt.time(9, 30), many=[1, 2]).write_parquet("t.parquet")
    Path("t.jsonl").write_text('{"x": 1, "o": {}, "n": NaN}\n{"x": 2, "o": [1], "n": 123456789012345678901}')
    whytree("fit t.csv --target y -o m")
    for given in ("t.parquet", "t.jsonl"):
        assert whytree(f"predict m {given} -o {name}").status == 0
        assert read_table(name)["prediction"].to_list() == ["a", "b"]


def test_a_model_knows_whether_its_files_have_a_header(whytree):
    Path("named.csv").write_text("2010,2020,7\n1,2,0\n3,4,1\n")
    Path("bare.csv").write_text("1,2,a\n3,4,b\n")
    Path("one.csv").write_text("3,4\n")
    whytree("fit named.csv --header --target 7 -o named")
    whytree("fit bare.csv --target column_3 -o bare")
    assert whytree("predict named named.csv").out.split()[1].startswith("1,2,0,0,")
    assert whytree("predict bare one.csv").out.split()[1].startswith("3,4,b,")
