"""Models that release 0.1.0 saved from files that are now read differently answer as they did, or refuse by name.

Each model in saved/readings came from `whytree fit FILE --target y` on the file of its name, as `write` makes it.
percent_target came from percent.xlsx with `--target x --task regression --no-prune`.
"""

import datetime as dt
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from whytree import WhytreeError, load, read_table
from whytree.table import rereadings

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")

SAVED = Path(__file__).parent / "saved" / "readings"
ANSWERS = list("aabbaabb")
CELLS = {
    "percent.xlsx": [0.1 * n for n in range(1, 9)],
    "percent.csv": [f"{n}0%" for n in range(1, 9)],
    "months.csv": [f"{dt.date(2019, n, 1):%b-%Y}" for n in (1, 1, 2, 2, 3, 3, 4, 4)],
    "units.csv": [f"{n}00 CC" for n in (10, 10, 12, 12, 15, 15, 19, 19)],
    "clocks.csv": [f"{n}:30" for n in (10, 10, 12, 12, 15, 15, 19, 19)],
    "limits.csv": ["0.6", "0.7", "<0.5", "<0.5", "0.8", "0.9", "5", "6"],
    "zones.csv": [f"2024-03-01T{hour}:00:00-08:00" for hour in range(10, 18)],
    "ordered.parquet": pd.Categorical(list("ppqqrrss"), list("srqp"), ordered=True),
    "dates.arff": [f"24/01/{day:02}" for day in range(2, 10)],
}


def write(name):
    cells = CELLS[name]
    lines = "".join(f"{cell},{answer}\n" for cell, answer in zip(cells, ANSWERS, strict=True))
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in [("x", "y"), *zip(cells, ANSWERS, strict=True)]:
            book.active.append(row)
            book.active.cell(book.active.max_row, 1).number_format = "0%"
        book.save(name)
    elif name.endswith(".parquet"):
        pd.DataFrame({"x": cells, "y": ANSWERS}).to_parquet(name)
    elif name.endswith(".arff"):
        Path(name).write_text(f'@relation r\n@attribute x date "yy/MM/dd"\n@attribute y {{a,b}}\n@data\n{lines}')
    else:
        Path(name).write_text("x,y\n" + lines * (20 if name == "limits.csv" else 1))


@pytest.fixture(autouse=True)
def nothing_read_yet(monkeypatch):
    monkeypatch.setattr(rereadings, "_records", {})


@pytest.mark.parametrize("name", CELLS)
def test_it_answers_as_it_did_through_either_door_and_once_saved_again(whytree, name):
    write(name)
    load(SAVED / f"{name}.whytree").save("again")
    for model in (SAVED / f"{name}.whytree", "again"):
        assert whytree("predict", model, name, "-o", "out.csv").status == 0
        assert pd.read_csv("out.csv")["prediction"].tolist()[:8] == ANSWERS
        table = read_table(name)
        assert load(model).predict(table).tolist()[:8] == ANSWERS
        if table["x"].dtype.is_numeric():
            assert [load(model).predict(table[row, :1].to_numpy().astype(float))[0] for row in range(8)] == ANSWERS


def test_a_model_from_text_is_now_right_on_a_workbook(whytree):
    write("percent.xlsx")
    assert load(SAVED / "percent.csv.whytree").predict(read_table("percent.xlsx")).tolist() == ANSWERS


def test_where_training_does_not_show_how_to_read_a_column_it_is_refused_by_name(whytree):
    Path("new.csv").write_text("x\n20\n30\n<5\n")
    with pytest.raises(WhytreeError, match=r'column "x" holds limits.*fit the model again'):
        load(SAVED / "percent.csv.whytree").predict(read_table("new.csv"))
    assert whytree("predict", SAVED / "percent.csv.whytree", "new.csv").status == 2


def test_a_target_of_percentages_is_scored_as_it_was_learned(whytree):
    write("percent.xlsx")
    model = load(SAVED / "percent_target.whytree")
    table = read_table("percent.xlsx")
    assert model.score(table, table["x"]) == pytest.approx(model.score(table, CELLS["percent.xlsx"]))
    assert (
        f"{model.score(table, table['x']):.2f}"
        in whytree("evaluate", SAVED / "percent_target.whytree", "percent.xlsx").out
    )
