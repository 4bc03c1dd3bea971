"""DuckDB's dialect."""

import string

from whytree.export.sql.dialect import Dialect


class DuckDB(Dialect):
    """Much like PostgreSQL, but it reads plain digits as decimals, and a row is held as a struct."""

    name = "DuckDB"
    max_columns = 1_000_000  # it has no limit, and no table that a model learns from is wider
    float_type = "DOUBLE"
    whitespace = "e' \\t\\r\\n'"
    row_alias = "whytree_x"  # here it is a column, so it must not be one of the user's
    clock_alias = "whytree_clock"
    reserved_columns = (row_alias, clock_alias, "whytree_number")
    whole_division = "//"
    escape = "\\x{{{:X}}}"

    def result(self, value: float) -> str:
        digits = repr(value)
        return digits if "e" in digits else f"{digits}e0"  # without an exponent, it would be a decimal

    def let(self, name: str, value: str, expression: str) -> str:
        return f"list_transform([{value}], lambda {name}: {expression})[1]"  # a subquery would shuffle the rows

    def time_at(self, seconds: str) -> str:
        return f"make_timestamp({seconds} * 1000000)"

    def _number_in(self, cell: str, is_single: bool) -> str:
        return f"CASE WHEN CAST({cell} AS TEXT) ~ '.*[0-9].*|-?inf|true|false' THEN CAST({cell} AS DOUBLE) END"

    def in_utc(self, cell: str) -> str:
        return f"make_timestamp(epoch_us({cell}))"

    def has_zone(self, cell: str) -> str:
        return f"typeof({cell}) = 'TIMESTAMP WITH TIME ZONE'"

    def _microseconds(self, moment: str) -> str:
        return f"CAST(epoch_us({moment}) AS DOUBLE)"

    def _lower(self, text: str, ascii_only: bool) -> str:
        if ascii_only:
            return f"lower({text})"
        # Its lower() folds É too, which the model does not.
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"
