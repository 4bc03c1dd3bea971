"""PostgreSQL's dialect."""

from whytree.export.sql.dialect import Dialect

_NAME_BYTES = 63  # it cuts a longer name short


class PostgreSQL(Dialect):
    """A column may have any type here, so a number is read through its text. Quoted names keep their case."""

    name = "PostgreSQL"
    max_columns = 1600
    float_type = "DOUBLE PRECISION"
    whitespace = "E' \\t\\r\\n'"
    fence = " OFFSET 0"
    escape = "\\x{:X}"

    def name_key(self, name: str) -> object:
        return name.encode()[:_NAME_BYTES]

    def _quote(self, value: str) -> str:
        if "\\" not in value:
            return super()._quote(value)
        # After an E, a backslash means the same whatever the server's settings.
        return "E" + super()._quote(value.replace("\\", "\\\\"))

    def _number_in(self, cell: str, is_single: bool) -> str:
        # A `real` is the decimal that it shows, so that 0.6 stays 0.6, unless training too had the column as float32.
        text = f"CAST({cell} AS TEXT)"
        cases = [f"WHEN pg_typeof({cell}) = 'money'::regtype THEN {text}::money::numeric::float8"]
        if is_single:
            cases.append(f"WHEN pg_typeof({cell}) = 'real'::regtype THEN nullif({text}, 'NaN')::real::float8")
        cases.append(f"WHEN {text} ~ '[0-9]|^-?Infinity$' THEN CAST({text} AS {self.float_type})")
        cases.append(f"WHEN {text} IN ('true', 'false') THEN CAST({text} = 'true' AS INT)")
        return f"CASE {' '.join(cases)} END"

    def in_utc(self, cell: str) -> str:
        return f"(TIMESTAMP 'epoch' + CAST(extract(epoch FROM {cell}) || ' seconds' AS INTERVAL))"

    def has_zone(self, cell: str) -> str:
        return f"pg_typeof({cell}) = 'timestamptz'::regtype"

    def _microseconds(self, moment: str) -> str:
        return f"CAST(extract(epoch FROM {moment}) * 1000000 AS {self.float_type})"

    def _lower(self, text: str, ascii_only: bool) -> str:
        return f'lower({text} COLLATE "C")'
