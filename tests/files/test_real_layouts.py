"""Workbooks, reports and Parquet files as other programs write them."""

import datetime as dt
import warnings
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from samples import full_tree

from whytree import WhytreeError, load, read_table


def read(path):
    """The columns, and the notes."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = read_table(path)
    return table.to_dict(as_series=False), " ".join(str(warning.message) for warning in caught)


def workbook(path, rows, merged=(), formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in dict(formats).items():
        book.active[cell].number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [("0%", 7), ("0.00%", 7), ("0.0%;[Red]-0.0%", 7), ('0.00"%"', 0.07), (r"0.00\%", 0.07), ("General", 0.07)],
)
def test_a_percentage_is_what_the_cell_shows(number_format, shown, tmp_path):
    path = workbook(tmp_path / "t.xlsx", [[], [None, "n", "rate"], [None, 1, 0.07]], formats={"C3": number_format})
    assert read(path)[0] == {"n": [1], "rate": [shown]}
    old = xlwt.Workbook()
    page = old.add_sheet("old")
    page.write(1, 1, "rate")
    page.write(2, 1, 0.07, xlwt.easyxf(num_format_str=number_format))
    old.save(tmp_path / "t.xls")
    assert read(tmp_path / "t.xls")[0] == {"rate": [shown]}


def test_percentages_give_one_answer_and_come_back_as_they_were(whytree):
    Path("t.csv").write_text("rate,y\n10%,low\n20%,low\n70%,high\n80%,high\n")
    workbook("t.xlsx", [["n", "rate"], [1, 0.7], [2, 0.125]], formats={"B2": "0%", "B3": "0.0%"})
    whytree("fit t.csv --target y -o m")
    assert [line.split(",")[1:3] for line in whytree("predict m t.xlsx").out.split()[1:]] == [
        ["70%", "high"],
        ["12.5%", "low"],
    ]
    whytree("predict m t.xlsx -o out.xlsx")
    cell = openpyxl.load_workbook("out.xlsx").active["B3"]
    assert (cell.value, cell.number_format) == (0.125, "0.0%")


def test_merged_cells_fill_their_range_and_a_header_of_several_rows_keeps_every_name(tmp_path):
    rows = [
        ["Sales by region"],
        ["region", "Sales", None, "Costs", None, "ok"],
        [None, "Q1", "Q2", 2023, 2024, None],
        ["north", 1, 2, 3, 4, "y"],
        [None, 5, None, 7, 8, "n"],
        ["south", 9, 10, 11, 12, "y"],
        ["Source: the ledger"],
    ]
    merged = ["A1:F1", "A2:A3", "B2:C2", "D2:E2", "F2:F3", "A4:A5", "B5:C5", "A7:F7"]
    assert read(workbook(tmp_path / "t.xlsx", rows, merged))[0] == {
        "region": ["north", "north", "south"],
        "Q1": [1, 5, 9],
        "Q2": [2, 5, 10],
        "Costs 2023": [3, 7, 11],
        "Costs 2024": [4, 8, 12],
        "ok": ["y", "n", "y"],
    }


def test_what_pandas_merges(tmp_path):
    index = pd.MultiIndex.from_product([["north", "south"], ["a", "b"]], names=["region", "shop"])
    pd.DataFrame({"n": [1, 2, 3, 4]}, index).to_excel(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx")[0]["region"] == ["north", "north", "south", "south"]
    columns = pd.MultiIndex.from_product([["sales", "costs"], ["Q1", "Q2"]])
    pd.DataFrame(np.arange(20).reshape(5, 4), columns=columns).to_excel(tmp_path / "t.xlsx")
    assert list(read(tmp_path / "t.xlsx")[0])[1:] == ["sales Q1", "sales Q2", "costs Q1", "costs Q2"]
    pd.DataFrame(np.arange(16).reshape(4, 4), index, columns).to_excel(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx")[0]["shop"] == ["a", "b", "a", "b"]


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_with_no_stored_result_are_named(whytree, writer):
    rows = [["a", "double", "y"], *([n, f"=A{n + 2}*2", n % 2] for n in range(4))]
    if writer == "openpyxl":
        workbook("t.xlsx", rows)
    else:
        with xlsxwriter.Workbook("t.xlsx") as book:
            page = book.add_worksheet()
            for number, row in enumerate(rows):
                page.write_row(number, 0, row)
    columns, notes = read("t.xlsx")
    assert columns["double"] == [None] * 4 and '"double" of t.xlsx has 4 formulas with no stored result' in notes
    full_tree({"double": [0, 2]}, [0, 1]).save("m")
    status, _, err = whytree("predict m t.xlsx")
    assert status == 2 and "no stored result, from row 2" in err


def test_formulas_with_results_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["a", "double"])
        for n in range(3):
            page.write(n + 1, 0, n)
            page.write_formula(n + 1, 1, f"=A{n + 2}*2", None, 2 * n)
    assert read(tmp_path / "t.xlsx") == ({"a": [0, 1, 2], "double": [0, 2, 4]}, "")


HEADER = ["shop", "size", "sales", "ok"]
BODY = [[f"shop {n % 5}", 10 + n, 2.5 * n, "yn"[n % 2]] for n in range(12)]
SUMS = [186, 165.0]
AROUND = {
    "total and page": [*BODY, ["Total", *SUMS], ["Page 1 of 1"]],
    "gap and remarks": [
        *BODY,
        [],
        ["Grand total:", *SUMS, "y"],
        [],
        ["Figures are provisional"],
        ["Printed", None, "by Sales", "today"],
    ],
    "page on the right": [*BODY, ["TOTAL", *SUMS], [None, None, None, "Page 1"]],
    "total and average": [*BODY, ["Total", *SUMS], ["Average", 15.5, 13.75]],
    "no label": [*BODY, [None, *SUMS]],
    "another language": [*BODY, ["Yhteensä", *SUMS], ["Sivu 1"]],
    "figures after a total": [*BODY, ["Total", *SUMS], ["Rows", 12]],
    "a full row after a total": [*BODY, ["Total", *SUMS], [], ["Run", 2024, 10.3, "ok"]],
    "a total first": [["Total", *SUMS], *BODY],
    "the largest": [*BODY, ["Max", 21, 27.5]],
    "a sentence": [*BODY, ["All figures are provisional"]],
    "source": [*BODY, ["Source: the ledger"]],
    "count of rows": [*BODY, ["(12 rows affected)"]],
    "subtotals": [*BODY[:4], ["Subtotal", 46, 15.0], *BODY[4:], ["South total", 140, 150.0], ["Total", *SUMS]],
    "pages": [*BODY[:6], ["Page 1 of 2"], HEADER, *BODY[6:], ["Page 2 of 2"]],
    "another table": [*BODY, [], ["Codes"], ["code", "meaning"], ["y", "open"], ["n", "shut"]],
}


@pytest.mark.parametrize("rows", AROUND.values(), ids=AROUND)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_ends_where_its_rows_end(rows, suffix, tmp_path):
    workbook(tmp_path / "t.xlsx", [HEADER, *rows])
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in (HEADER, *rows))
    (tmp_path / "t.csv").write_text("\n".join(lines))
    columns, notes = read(tmp_path / f"t.{suffix}")
    assert [*map(list, zip(*columns.values(), strict=True))] == BODY and "left out" in notes


@pytest.mark.parametrize(
    "last",
    [
        ["Total Recall", 30, 4.5, "y"],
        ["Total Recall", 30, None, None],
        ["Max", 15, None, None],
        ["Average", 30, 4.5, "n"],
        ["shop 9", None, None, None],
        [None, 186, 1.0, "y"],
        ["shop 1", "unknown", 1.0, "y"],
    ],
    ids=str,
)
def test_a_last_row_that_is_only_unusual_stays(last, tmp_path):
    assert len(read(workbook(tmp_path / "t.xlsx", [HEADER, *BODY, last]))[0]["shop"]) == len(BODY) + 1


def test_categories_that_read_like_totals_stay(tmp_path):
    tests = [["HDL", 50, "ok"], ["LDL", 150, "high"], ["Total cholesterol", 200, "high"], ["Total loss", 200, None]]
    assert len(read(workbook(tmp_path / "t.xlsx", [["test", "value", "y"], *(tests + tests[:2]) * 6]))[0]["y"]) == 36


@pytest.mark.parametrize("row", [["shop 1", "large", "none", "y"], ["kiosk", "unknown", "unknown size", "maybe"]])
def test_an_odd_row_after_a_gap_starts_no_second_table(row, tmp_path):
    assert len(read(workbook(tmp_path / "t.xlsx", [HEADER, *BODY, [], row, *BODY]))[0]["shop"]) == 25


@pytest.mark.parametrize(
    ("titles", "merged"),
    [([["Sales", None, None, "Secret"]], ["A1:C1"]), ([["Client:", "Acme"], ["Period:", "Q1"]], ["B1:D1", "B2:D2"])],
)
def test_a_merged_title_is_no_header(titles, merged, tmp_path):
    columns, _ = read(workbook(tmp_path / "t.xlsx", [*titles, [], HEADER, *BODY], merged))
    assert list(columns) == HEADER and len(columns["shop"]) == len(BODY)


def test_one_merged_name_does_not_take_the_first_row_into_the_header(tmp_path):
    rows = [["name", None, "born", "y"], *([f"A{n}", f"B{n}", 1950 + n, "yn"[n % 2]] for n in range(9))]
    assert read(workbook(tmp_path / "t.xlsx", rows, ["A1:B1"]))[0]["born"] == [*range(1950, 1959)]


@pytest.mark.parametrize(("formatted", "scale"), [(3, 100), (1, 1)])
def test_a_column_that_is_only_partly_percentages_has_one_scale(formatted, scale, tmp_path):
    rows = [["n", "rate"], *([n, n / 4] for n in range(1, 5))]
    columns, notes = read(workbook(tmp_path / "t.xlsx", rows, formats={f"B{n + 2}": "0%" for n in range(formatted)}))
    assert columns["rate"] == [scale * n / 4 for n in range(1, 5)] and "only some cells" in notes


def test_a_total_with_no_stored_result_is_no_obstacle(whytree):
    workbook("t.xlsx", [HEADER, *BODY, ["Total", "=SUM(B2:B13)"]])
    whytree("fit t.xlsx --target ok -o m")
    assert whytree("predict m t.xlsx").status == 0


def test_a_formula_that_fills_a_range_is_blank_in_all_of_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["a", "double"])
        page.write_column(1, 0, [1, 2, 3])
        page.write_array_formula("B2:B4", "{=A2:A4*2}")
    columns, notes = read(tmp_path / "t.xlsx")
    assert columns["double"] == [None] * 3 and "3 formulas" in notes


def test_uuids_and_json_in_parquet(whytree):
    duckdb.sql("COPY (SELECT uuid() id, '{}'::JSON j, i % 2 n, i > 29 y FROM range(60) t(i)) TO 't.parquet'")
    assert whytree("fit t.parquet --target y -o m").status == whytree("predict m t.parquet").status == 0
    table = pq.read_table("t.parquet")
    assert full_tree(table.drop_columns("y"), table["y"].to_pylist()).n_features_in_ == 3


def test_a_named_column_beyond_an_empty_one_stays(tmp_path):
    rows = [[*HEADER, None, "complication"], [*BODY[0], None, "yes"], *BODY[1:]]
    assert "complication" in read(workbook(tmp_path / "t.xlsx", rows))[0]


def test_remarks_beside_a_table_are_no_columns(tmp_path):
    rows = [HEADER, [*BODY[0], None, "Total sales", 165], [*BODY[1], None, "checked"], *BODY[2:]]
    columns, notes = read(workbook(tmp_path / "t.xlsx", rows))
    assert list(columns) == HEADER and "to the right of the table" in notes


def test_parquet_from_pandas_keeps_its_meanings_and_not_its_index(tmp_path):
    frame = pd.DataFrame(
        {"grade": pd.Categorical(["top", "low", None], ["low", "mid", "top"], ordered=True)}, [7, 2, 4]
    )
    frequencies = ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h"]
    for frequency in frequencies:
        frame[frequency] = pd.PeriodIndex(["2019-01-15", "1969-05-02", None], freq=frequency)
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.columns == frame.columns.tolist() and table["grade"].dtype == pl.Enum(["low", "mid", "top"])
    assert table["grade"].to_list() == ["top", "low", None]
    for frequency in frequencies:
        assert table[frequency].cast(pl.Datetime).to_list() == [*frame[frequency].dt.start_time[:2], None]
    assert full_tree(pa.table(frame), [0, 1, 2]).model_.schema == full_tree(frame, [0, 1, 2]).model_.schema
    frame.rename_axis("code").to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["code"].to_list() == [7, 2, 4]


def test_parquet_types_that_polars_cannot_hold(whytree):
    at = dt.datetime(2024, 1, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30)))
    columns = {
        "at": pa.array([at, None], pa.timestamp("us", "+05:30")),
        "wide": pa.array([Decimal("1.5"), None], pa.decimal256(50, 2)),
        "spans": pa.array([[at], None], pa.list_(pa.timestamp("us", "+05:30"))),
        "y": ["a", "b"],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    found, notes = read("t.parquet")
    assert found == {"at": [at, None], "wide": [1.5, None], "y": ["a", "b"]} and found["at"][0].hour == 12
    assert 'left out column "spans"' in notes
    assert whytree("fit t.parquet --target y -o m").status == whytree("predict m t.parquet").status == 0
    duckdb.sql("COPY (FROM (VALUES (INTERVAL '1 month 2 days 3 hours'), (NULL)) AS t(wait)) TO 't.parquet'")
    assert read("t.parquet") == ({"wait": [dt.timedelta(32, hours=3), None]}, "")
    pl.DataFrame({"n": pl.Series([1, 2**100], dtype=pl.UInt128), "y": ["a", "b"]}).write_parquet("t.parquet")
    assert whytree("fit t.parquet --target y -o m").status == whytree("predict m t.parquet -o o.xlsx").status == 0
    assert read("o.xlsx")[0]["prediction"] == ["a", "b"]


def test_decimals_and_durations_go_to_excel_as_numbers(whytree):
    pl.DataFrame(
        {"price": [Decimal("1.25"), Decimal("2.50")], "wait": [dt.timedelta(hours=1), dt.timedelta(2)], "y": ["a", "b"]}
    ).write_parquet("t.parquet")
    whytree("fit t.parquet --target y -o m")
    whytree("predict m t.parquet -o out.xlsx")
    assert [row[:2] for row in openpyxl.load_workbook("out.xlsx").active.values][1:] == [(1.25, 3600), (2.5, 172_800)]


ARFF = """% a comment
@RELATION r % and another
@attribute 'the day'\tdate "yy/MM/dd"
@attribute at DATE "dd MMM yyyy 'at' h:mm a"
@attribute n integer % it's a count
@attribute kind{plain, 'a, b', "50% \\"off\\""}
@data
24/01/02, '03 Feb 2024 at 1:05 PM', 1.7, plain % it's the first
24/12/31\t?\t2\t'a, b'\t{5}
{0 99/02/01, 1 ?, 3 '50% \\"off\\"'}, {0.5}
{0 ?, 1 ?, 2 4}
"""


def test_arff_is_as_lenient_as_weka(tmp_path):
    rows = "1 22/01/2015\n2,'23/01/15 09:00',\n"
    (tmp_path / "t.arff").write_text(f"@relation r\n@attribute n numeric\n@attribute day date dd/MM/yy\n@data\n{rows}")
    assert read(tmp_path / "t.arff")[0] == {"n": [1, 2], "day": [dt.date(2015, 1, 22), dt.date(2015, 1, 23)]}


def test_arff_as_its_specification_has_it(whytree):
    Path("t.arff").write_text(ARFF)
    columns, notes = read("t.arff")
    assert columns == {
        "the day": [dt.date(2024, 1, 2), dt.date(2024, 12, 31), dt.date(1999, 2, 1), None],
        "at": [dt.datetime(2024, 2, 3, 13, 5), None, None, None],
        "n": [1.7, 2, 0, 4],
        "kind": ["plain", "a, b", '50% "off"', "plain"],
        "weight": [1, 5, 0.5, 1],
    }
    assert "sample_weight" in notes
    assert "The rows have the weights" in whytree("fit t.arff --target kind -o m").err
    model = load("m").model_
    assert "weight" not in model.schema.names and model.trees[0].total_weights[0] == 7.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("24/01/02", "2024-01-02", "line 8.*not a date like"),
        ("1.7, ", "", "line 8.*one value for each"),
        ("1.7", "x", "not a number"),
        ("integer", "relational", "line 5.*not supported"),
    ],
)
def test_a_fault_in_arff_is_placed(old, new, message, tmp_path):
    (tmp_path / "t.arff").write_text(ARFF.replace(old, new))
    with pytest.raises(WhytreeError, match=message):
        read_table(tmp_path / "t.arff")
