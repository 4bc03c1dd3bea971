"""Time each export of a default tree and forest, and running it. To include PostgreSQL, put its URL in SERVER."""

import os
import sys
import time
from pathlib import Path

import tables

import whytree
from whytree.verify import runners

ROWS = 1000
CLASSIFIERS = (whytree.DecisionTreeClassifier, whytree.RandomForestClassifier)
REGRESSORS = (whytree.DecisionTreeRegressor, whytree.RandomForestRegressor)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def exports(model, server: str | None) -> dict:
    """By name: how to make it, and how to run that on some rows."""
    found = {
        dialect: (
            lambda d=dialect: model.to_sql(runners.TABLE, d),
            lambda query, rows, d=dialect: runners.run_sql(query, d, server, rows),
        )
        for dialect in ("sqlite", "duckdb", "postgresql")[: 3 if server else 2]
    }
    return found | {
        "python": (model.to_python, lambda source, rows: runners.run_python(source, model.model_, rows)),
        "onnx": (
            lambda: model.to_onnx().SerializeToString(),
            lambda graph, rows: runners.run_onnx(graph, model.model_, rows),
        ),
    }


def measure(model, rows) -> None:
    expected = model.predict(rows)
    for target, (make, run) in exports(model, os.environ.get("SERVER")).items():
        content, making = timed(make)
        _, starting = timed(lambda: run(content, rows[:1]))  # noqa: B023
        results, running = timed(lambda: run(content, rows))  # noqa: B023
        wrong = sum(abs(got[0] - own) > 1e-9 for got, own in zip(results, expected, strict=True))
        print(
            f"  {target:11}{len(content) / 1e6:6.2f} MB in {making:5.2f} s; one row {starting:5.2f} s, "
            f"{len(results):,} rows {running:5.2f} s; {wrong} differ",
            flush=True,
        )


def main() -> None:
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    for name in sys.argv[2:] or (("credit-g", "adult") if source else ("synthetic-small", "synthetic-classes")):
        data = tables.load(name, source)
        for kind in CLASSIFIERS if data.classify else REGRESSORS:
            model = kind().fit(data.X, data.y)
            print(f"{name}, {kind.__name__}: {sum(map(len, model.model_.trees)):,} nodes")
            measure(model, data.X[:ROWS])


if __name__ == "__main__":
    main()
