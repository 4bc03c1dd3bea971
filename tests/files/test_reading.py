"""Files as people save them."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest

from whytree import WhytreeError, read_table

CLEAN = 'name,âge,pay,member\n"Lee, Jo",34,1200.5,true\nZoë,51,,false\n"say ""hi""",27,880.25,true\nSam,45,3.5,false\n'
EXPECTED = {
    "name": ["Lee, Jo", "Zoë", 'say "hi"', "Sam"],
    "âge": [34, 51, 27, 45],
    "pay": [1200.5, None, 880.25, 3.5],
    "member": [True, False, True, False],
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        """The columns, and the notes."""
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = read_table(tmp_path / "t.csv", **options)
        return table.to_dict(as_series=False), " ".join(str(warning.message) for warning in caught)

    return read


@pytest.fixture
def cells(read):
    def cells(values, **options):
        columns, notes = read(
            "row,x\n" + "".join(f'r{n},"{value}"\n' for n, value in enumerate(values)), header=True, **options
        )
        return columns["x"], notes

    return cells


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"Lee{mark}", "Lee,")


SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "decimal commas": separated(";").replace(".", ","),
    "sep line": "sep=;\n" + separated(";"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "empty rows": "\n" + CLEAN.replace("\nSam", "\n\n,,,\n  \nSam") + "\n\n",
    "title": "Staff list\n\n" + CLEAN,
    "title from a spreadsheet": "Staff list,,,\n,,,\n" + CLEAN,
    "totals": CLEAN + "Total,157,2084.25,\n",
    "title with a comma": "Staff list, March 2024\n" + CLEAN,
    "titles of two cells": "Staff list,,,Printed today\nDate:,2024-01-01,,\n" + CLEAN,
    "comment": "# made by x, y, z, w\n" + CLEAN,
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "joined files": CLEAN.replace("\nSam", "\nname,âge,pay,member\nSam"),
    "backslashes": CLEAN.replace('""hi""', '\\"hi\\"'),
    "trailing commas in the body": CLEAN.replace("e\n", "e,\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_same_table(read, content):
    assert read(content)[0] == EXPECTED


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.234,5", "12"], [1234.5, 12]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["$1,200", "12%", "(300)", "-€5", "1 000", "1e3"], [1200, 12, -300, -5, 1000, 1000]),
        (["1", "?", "n/a", "-", " ", "NaN", " 2 "], [1, None, None, None, None, None, 2]),
        (["01234", "02139", "90210"], ["01234", "02139", "90210"]),
        (["01", "02", "12"], [1, 2, 12]),
        (["0", "1", "2", "3+"] + ["1"] * 40, ["0", "1", "2", "3+"] + ["1"] * 40),
        (["US", "NA", "DE"], ["US", "NA", "DE"]),
        (["EMEA", "NA", "APAC"], ["EMEA", "NA", "APAC"]),
        (["YES", "NA", "NO"], ["YES", None, "NO"]),
        (["K", "Na", "Cl"], ["K", "Na", "Cl"]),
        (["red", "NA", "?"], ["red", None, None]),
        (["Low", "None", "High"], ["Low", "None", "High"]),
        (["AA", "Aa", "aa", "hid", "hId", "M", "m"], ["AA", "Aa", "aa", "hid", "hId", "M", "m"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-03-01", "1 Mar 2024", "March 1, 2024", "01-Mar-2024", "2024/3/1"], [dt.date(2024, 3, 1)] * 5),
        (["01/03/2024", "13/03/2024"], [dt.date(2024, 3, 1), dt.date(2024, 3, 13)]),
        (["01/03/2024", "03/13/2024"], [dt.date(2024, 1, 3), dt.date(2024, 3, 13)]),
        (
            ["2024-03-01 13:30", "1 Mar 2024 1:30 PM", "2024-03-01T15:30:00+02:00"],
            [dt.datetime(2024, 3, 1, 13, 30)] * 3,
        ),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_cells_are_typed_without_a_note(cells, values, expected):
    assert cells(values) == (expected, "")


def test_the_century_of_a_short_year_is_noted(cells):
    values, notes = cells(["01-Mar-24", "13/03/69"])
    assert values == [dt.date(2024, 3, 1), dt.date(1969, 3, 13)] and "1969 to 2068" in notes


def test_a_stray_word_among_numbers_is_a_blank_with_a_note(cells):
    values, notes = cells([*range(400), "unknown", *range(100)])
    assert values[399:402] == [399, None, 0]
    assert all(part in notes for part in ('"x"', '"unknown"', "line 402"))


def test_spellings_of_a_word_are_merged_with_a_note(cells):
    values, notes = cells(["Yes", "yes ", "YES", "Yes", "No", "no", "No"])
    assert values == ["Yes"] * 4 + ["No"] * 3
    assert '"YES" as "Yes"' in notes
    assert cells(["male", "male.", "\uff4dale", "male\0", "1.", "1"])[0] == ["male"] * 4 + ["1.", "1"]


def test_a_mark_that_only_other_columns_settle_is_noted(read):
    assert 'in column "b", read "1,234" as 1.234' in read("a;b\n0,5;1,234\n1,5;12\n")[1]


def test_what_is_ambiguous_is_asked_and_an_option_settles_it(cells, read):
    with pytest.raises(WhytreeError, match=r'"01/03/2024" could have its day or its month first.*--day-first'):
        cells(["01/03/2024", "02/03/2024"])
    assert cells(["01/03/2024"], day_first=False)[0] == [dt.date(2024, 1, 3)]
    with pytest.raises(WhytreeError, match=r'"1,234" could be for decimals or for thousands.*--decimal'):
        read("a;b\nx;1,234\ny;12\n")
    assert read("a;b\nx;1,234\ny;12\n", decimal=",")[0]["b"] == [1.234, 12]
    assert read("a;b;c\n0,5;1,234;1.234\n1,5;12;12\n")[0] == {"a": [0.5, 1.5], "b": [1.234, 12], "c": [1234, 12]}


def test_a_point_among_semicolons_may_mark_thousands(read):
    with pytest.raises(WhytreeError, match=r'"1\.200" could be for decimals or for thousands'):
        read("a;b\nx;950\ny;1.200\n")
    assert read("a;b\n0.5;950\n1;1.200\n") == ({"a": [0.5, 1], "b": [950, 1.2]}, "")


def test_one_column_keeps_its_spaces_and_its_blanks(read):
    assert read("full name\nAnn Lee\n\nBob Ray\n\n")[0] == {"full name": ["Ann Lee", None, "Bob Ray"]}
    assert read("x y\n1 a\n2 b\n")[0] == {"x": [1, 2], "y": ["a", "b"]}


def test_a_short_row_is_noted(read):
    columns, notes = read('a,b,c\n1,"x,y",3\n4,5\n6,7,8\n')
    assert (columns["c"], "1 row with too few fields, from line 3" in notes) == ([3, None, 8], True)


def test_a_missing_header_is_noticed(read):
    columns, notes = read("5.1,a\n4.9,b\n")
    assert columns == {"column_1": [5.1, 4.9], "column_2": ["a", "b"]}
    assert "no header" in notes
    assert list(read("land,2020,2021\nx,1.5,2\ny,3,4\n")[0]) == ["land", "2020", "2021"]
    assert read("a,b\nc,d\n", header=False)[0] == {"column_1": ["a", "c"], "column_2": ["b", "d"]}


def test_every_column_gets_a_name_of_its_own(read):
    assert list(read(",a, a ,a_2,line,^b$\n1,2,3,4,5,6\n")[0]) == ["column_1", "a", "a_3", "a_2", "line", "^b$"]


def test_stray_and_escaped_quotes_are_text(read):
    assert read('size,n\n5" disk,1\n3.5" disk,2\n')[0]["size"] == ['5" disk', '3.5" disk']
    assert read("a,b\nx\\, y,1\nz,2\nw,3\n")[0]["a"] == ["x, y", "z", "w"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n"two\nlines",2\n3,4\n5,6,7\n8,9\n', "line 5 of .* has 3 fields"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3 of .* opens a quote that is never closed"),
        (" \n\n", "is empty"),
        (b"PAR1\0 and no more", "not a Parquet file"),
        (bytes(range(256)) * 4, "is not text"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(WhytreeError, match=message):
        read(content)


def test_parquet_keeps_its_types(tmp_path):
    table = pl.DataFrame(EXPECTED).with_columns(code=pl.Series(["1", "2", "NA", "4"]))
    table.write_parquet(tmp_path / "a[1].parquet")
    assert read_table(tmp_path / "a[1].parquet").equals(table)


@pytest.mark.parametrize("seed", range(40))
def test_numbers_and_dates_in_any_one_style_read_as_what_they_are(cells, seed):
    random = np.random.default_rng(seed)
    numbers = [*(np.round(random.normal(size=20) * 10.0 ** random.integers(0, 8, 20), 2).tolist()), 1234.25]
    marks = str.maketrans(",.", random.choice([",.", ".,", " ,", "'."]))
    form = random.choice(["{}", "${}", "{} €", "{}%", " {} "])
    negative = random.choice(["-{}", "({})", "−{}"])
    digits = [format(abs(number), ",.2f" if seed % 2 else ".2f").translate(marks) for number in numbers]
    typed = [
        negative.format(form.format(text).strip()) if n < 0 else form.format(text)
        for n, text in zip(numbers, digits, strict=True)
    ]
    assert cells([*typed, random.choice(["?", "n/a", "-", " "])])[0] == [*numbers, None]
    days = [*(dt.date(1975, 1, 1) + dt.timedelta(int(n)) for n in random.integers(0, 30_000, 20)), dt.date(2020, 1, 25)]
    style = random.choice(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%m/%d/%y", "%d-%b-%y"]
    )
    assert cells([day.strftime(style) for day in days])[0] == days


@pytest.mark.parametrize("late", [0, 200])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('5" disk', '5" disk'),
        ('"Big" deal', '"Big" deal'),
        ('"a "b" c"', '"a "b" c"'),
        ('"a, b" ', "a, b"),
        (r'"a \"b\" c"', 'a "b" c'),
        ('"a, ""b"""', 'a, "b"'),
        ('"a\rb"', "a\rb"),
    ],
)
def test_odd_quotes_change_no_other_cell(read, typed, meant, late):
    plain = [rf"C:\data\new,{n},x" for n in range(late + 3)]
    columns, _ = read("\n".join(["path,n,text", *plain, f'"d,e",7,{typed}', *plain[:3]]))
    assert (columns["text"][late + 3], set(columns["path"])) == (meant, {r"C:\data\new", "d,e"})


def test_quotes_that_leave_a_row_with_too_many_cells_are_refused_however_late(read):
    with pytest.raises(WhytreeError, match=r"line 202 of .* has 3 fields"):
        read("n,text\n" + "1,x\n" * 200 + '7,"a,"b" c"\n')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("last", ["£5 a day", "é", "“x” ½", "Köln"])
@pytest.mark.parametrize("n_plain_rows", [1, 40_000])
def test_one_letter_shows_the_encoding_however_late_it_comes(read, encoding, last, n_plain_rows):
    columns, notes = read(("n,text\n" + "1,plain\n" * n_plain_rows + f"2,{last}").encode(encoding))
    assert columns["text"][-1] == last
    assert ("needs --encoding" in notes) == (encoding == "cp1252")


def test_another_encoding_is_read_when_it_is_named(read):
    assert read("n,city\n1,Łódź\n".encode("cp1250"), encoding="cp1250") == ({"n": [1], "city": ["Łódź"]}, "")


@pytest.mark.parametrize("rows", ['2,",2\n3,",3', '2,"oops,2\n' + "5,red,5\n" * 300 + '3,tv 32",3'])
def test_two_stray_quotes_cannot_swallow_rows(read, rows):
    with pytest.raises(WhytreeError, match=r"line 3 .* opens a quote"):
        read(f"n,c,x\n1,red,1\n{rows}\n4,blue,4\n")
    assert read('n,c,x\n1,red,1\n2,"High St, 4\nLeeds, UK",2\n')[0]["c"] == ["red", "High St, 4\nLeeds, UK"]


@pytest.mark.parametrize(
    ("first", "rest", "names"),
    [
        ("0,1,yes", "1,1,no\n0,0,yes\n", None),
        ("2024-01-05,Ann", "2024-01-06,Bo\n2024-01-07,Cy\n", None),
        ("30,,,,,1", "1,2,3,4,5,6\n", None),
        (",,,y", "1,2,3,a\n", ["column_1", "column_2", "column_3", "y"]),
        ("name,2010,2020,y", "Ann,1,2,a\nBo,3,4,b\n", ["name", "2010", "2020", "y"]),
        ("Report,\nx,y", "1,2\n3,4\n", ["x", "y"]),
        ("last, first\tcity, state", "Lee, J\tA, B\nRoe, K\tC, D\n", ["last, first", "city, state"]),
    ],
)
def test_the_first_row_is_taken_for_what_it_is(read, first, rest, names):
    columns, _ = read(f"{first}\n{rest * 15}")
    assert list(columns) == (names or [f"column_{n + 1}" for n in range(len(columns))])
    assert len(columns.popitem()[1]) == 15 * rest.count("\n") + (names is None)


@pytest.mark.parametrize("mark", [" ", "\t", ","])
def test_what_r_writes(read, mark):
    rows = ['"x" "y"', *(f'"{n}" {n * 2} "a"' for n in range(1, 6))]
    assert read("\n".join(rows).replace(" ", mark))[0] == {
        "column_1": [1, 2, 3, 4, 5],
        "x": [2, 4, 6, 8, 10],
        "y": ["a"] * 5,
    }


def test_dates_and_decimals_in_arff(read):
    text = "@relation r\n@attribute 'the day' date \"yyyy-MM-dd\"\n@attribute n integer\n@data\n2024-03-01,1.7\n"
    assert read(text)[0] == {"the day": [dt.date(2024, 3, 1)], "n": [1.7]}


@pytest.mark.parametrize("times", [1, 400])  # a long column takes other ways
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            ["Jan-2019", "February 2019", "?", "2019-03", "04/2019"],
            [dt.date(2019, m, 1) if m else None for m in (1, 2, 0, 3, 4)],
        ),
        (["2019Q1", "Q4 2019"], [dt.date(2019, 1, 1), dt.date(2019, 10, 1)]),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"]),
        (["2019-01", "2019-13"], ["2019-01", "2019-13"]),
        (["1000 CC", "1975 CC", "", "1,200 CC"], [1000, 1975, None, 1200]),
        (["1,5kg", "20kg"], [1.5, 20]),
        (["1 year", "2 years"], [1, 2]),
        (["64GB", "128GB"], [64, 128]),
        (["9:05", "8:30"], [dt.time(9, 5), dt.time(8, 30)]),
        (["12.5", "12.50", "13.25"], [12.5, 12.5, 13.25]),
        *(
            (names, names)
            for names in (["1pm", "11pm"], ["25k", "50k"], ["2WD", "4WD"], ["2XL", "4XL"], ["1:10", "1:40"])
        ),
        (["Jan-05", "Feb-14"], ["Jan-05", "Feb-14"]),
        (["5 kg", "700 g"], ["5 kg", "700 g"]),
        (["4G", "5G"], ["4G", "5G"]),
        (["<=50K", ">50K"], ["<=50K", ">50K"]),
        (["<25 years", ">65 years"], ["<25 years", ">65 years"]),
        (["<25", "25-34", ">34"], ["<25", "25-34", ">34"]),
        (["9:30", "13:05:10", "1:00 pm"], [dt.time(9, 30), dt.time(13, 5, 10), dt.time(13)]),
        (["0 days 01:00:00", "2 days 00:00:30"], [dt.timedelta(hours=1), dt.timedelta(2, 30)]),
        (["1 days", "3 days"], [dt.timedelta(1), dt.timedelta(3)]),
        (["2.5", "2.50", "3.00"], [2.5, 2.5, 3]),
        (["10²", "10³"], ["10²", "10³"]),
        (["2024-03-01T12:00:00Z"], [dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)]),
        (["2024-03-01 12:00-08:00"], [dt.datetime(2024, 3, 1, 20, tzinfo=dt.UTC)]),
    ],
)
def test_months_units_and_times(cells, values, expected, times):
    assert cells(values * times) == (expected * times, "")


def test_a_limit_is_just_past_its_number_with_a_note(cells):
    values, notes = cells(["0.6", "<0.5", "7", "> 100", "≤2", "<0.5"])
    assert values == [0.6, 0.4999, 7, 100.001, 2, 0.4999] and '4 cells, read as just past it: "<0.5" as 0.4999' in notes
    assert cells(["0.6 mg/L", "<0.5 mg/L", "7 mg/L"])[0] == [0.6, 0.4999, 7]


def test_versions_that_would_be_one_number_stay_apart(read):
    columns, notes = read("n,version\n" + "1,1.1\n2,1.9\n" * 200 + "3,1.10\n")
    assert set(columns["version"]) == {"1.1", "1.9", "1.10"} and '"1.1" and "1.10"' in notes


def test_versions_that_numbers_would_put_out_of_order_are_text(cells):
    assert cells(["3.8", "3.9", "3.10"])[0] == ["3.8", "3.9", "3.10"]


def test_months_as_a_spreadsheet_shortens_them(cells):
    found, notes = cells(["Jan-19", "Feb-19", "Mar-19"])
    assert found == [dt.date(2019, month, 1) for month in (1, 2, 3)] and "two digits" in notes
