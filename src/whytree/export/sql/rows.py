"""A row of the user's table as the model reads it: its columns, the parts of its dates and the words of its texts."""

from collections.abc import Sequence

from whytree.export.clocks import CYCLE, FOUR_CENTURIES, MARCH_2000, SKIP, clocks_of, cycle_origin
from whytree.export.inputs import Input, capitals_for
from whytree.export.sql.dialect import Dialect, cell_of, identifier, step_at
from whytree.export.sql.duckdb import DuckDB
from whytree.features.dates import HALF_A_MINUTE, MONTH_FACTOR, WEEKDAYS
from whytree.table.schema import DAY_SECONDS, ENDLESS, Column, DatePart, Kind


def read(given: Input, dialect: Dialect, coded: bool) -> str:
    """An input's value for the row `t`, with NULL for a blank. If `coded`, it is a number, unless it is words.

    Words are one text, with a space on each side of each. A part of a date is read from `dialect.clock_alias`.
    """
    if given.words:
        text = f"coalesce(' ' || {dialect.text_in(cell_of(given.column))} || ' ', '')"
        return dialect.words_in(text, capitals_for(given.words))
    if given.feature.part is None:
        return dialect.read(given, coded)
    clock = f"{dialect.clock_alias}.{identifier(given.column.name)}"
    if given.feature.part == DatePart.TIME and not coded:
        return dialect.time_of(clock)
    code = _part_code(given.feature.part, clock, dialect)
    if coded or not given.feature.has_categories:
        return code
    labels = [dialect.text(str(label)) for label in given.feature.categories]
    return dialect.lookup(code, [*map(str, range(len(labels)))], labels)


def _part_code(part: DatePart, clock: str, dialect: Dialect) -> str:
    """A part's value, as `features.dates` has it."""

    def field(name: str) -> str:
        return dialect.field_of(clock, name)

    return {
        DatePart.WEEKDAY: f"({field('dow')} + {WEEKDAYS.index('Sunday')}) % {len(WEEKDAYS)}",  # its 0 is Sunday
        DatePart.TIME: f"{field('hour')} * 3600 + {field('minute')} * 60 + {HALF_A_MINUTE}",
        DatePart.MONTH: f"{field('month')} - 1",
        DatePart.DAY: field("day"),
        DatePart.DAY_OF_YEAR: f"{field('month')} * {MONTH_FACTOR} + {field('day')}",
    }[part]


def from_clocks(inputs: Sequence[Input], dialect: Dialect) -> str:
    """Any FROM clause that a SELECT of these inputs needs, in a subquery of the row `t`."""
    clocks = _clocks(inputs, dialect)
    if not clocks:
        return ""
    selected = ",\n".join(f"    {clock} AS {name}" for name, clock in clocks.items())
    return f"\n  FROM (SELECT\n{selected}{dialect.fence}\n  ) AS {dialect.clock_alias}"


def with_clocks(source: str, inputs: Sequence[Input], dialect: DuckDB) -> str:
    """A table, with any clocks that these inputs need as a struct. DuckDB's subqueries of a row would shuffle rows."""
    clocks = _clocks(inputs, dialect)
    if not clocks:
        return source
    fields = ",\n".join(f"    {name} := {clock}" for name, clock in clocks.items())
    return f"(SELECT *, struct_pack(\n{fields}\n) AS {dialect.clock_alias} FROM {source} AS t)"


def _clocks(inputs: Sequence[Input], dialect: Dialect) -> dict[str, str]:
    """By the quoted name of each column whose parts are used, its time as its zone's clocks show it."""
    columns = {given.column.name: given.column for given in inputs if given.feature.part is not None}
    return {identifier(name): _clock(column, dialect) for name, column in columns.items()}


def _clock(column: Column, dialect: Dialect) -> str:
    cell = cell_of(column)
    time = dialect.in_utc(cell)
    if (clocks := clocks_of(column)) is not None:
        offset = step_at("s", clocks.offsets.changes.tolist(), clocks.offsets.offsets.tolist())
        gap = step_at("s", clocks.gaps.changes.tolist(), clocks.gaps.offsets.tolist())
        shift = f"CASE WHEN {dialect.has_zone(cell)} THEN {offset} ELSE {gap} END"
        shift = dialect.let("s", _in_cycle("u", clocks.cycle_start, dialect), shift)
        time = dialect.time_at(dialect.let("u", dialect.seconds_of(time), f"u + {shift}"))
    endless = "".join(f"WHEN {cell} = '{word}' THEN '{day}' " for word, day in ENDLESS.items())
    time = f"CASE {endless}ELSE {time} END"
    return dialect.date_of(time) if column.kind == Kind.DATE else time


def _in_cycle(time: str, start: int | None, dialect: Dialect) -> str:
    """A time in seconds, moved back into the years that a zone's tables cover. See `export.clocks`."""
    if start is None:
        return time
    over = dialect.whole_division
    centuries = f"(4 * ({time} {over} {DAY_SECONDS} - {MARCH_2000}) + 3) {over} {FOUR_CENTURIES}"
    skips = f"(3 * ({centuries}) + 3) {over} 4 * {SKIP}"
    moved = f"{start} + ({time} + {skips} - {cycle_origin(start)}) % {CYCLE}"
    return f"CASE WHEN {time} < {start + CYCLE} THEN {time} ELSE {moved} END"
