"""The CPU time of a forest's `evaluate` on a million new rows, beside that of `predict`."""

import time

import numpy as np
import tables

LEARNED = 50_000
NEW = 1_000_000
COLUMNS = 20


def cpu_time(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main() -> None:
    for task, classes in {"2 classes": 2, "10 classes": 10, "a number": 0}.items():
        data = tables.synthetic(LEARNED + NEW, COLUMNS, classes)
        X, new_X = np.split(data.as_numbers(), [LEARNED])
        y, new_y = np.split(data.y, [LEARNED])
        model = data.model(forest=True).fit(X, y)
        model.evaluate(new_X[:1000], new_y[:1000])  # which loads the kernels
        predicting = cpu_time(model.predict, new_X)
        evaluating = cpu_time(model.evaluate, new_X, new_y)
        print(
            f"{task:12}predict {predicting:5.2f} s, evaluate {evaluating:5.2f} s: {evaluating / predicting:.2f} times"
        )


if __name__ == "__main__":
    main()
