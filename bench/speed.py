"""Time whytree's forest beside its peers': fit, predict, score and peak memory, in one run on two threads.

Each library has a process of its own, and they take turns table by table. All get the same float64 matrix.
"""

import argparse
import contextlib
import ctypes
import gc
import json
import multiprocessing
import os
import re
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import tables
from forests import MAKERS, THREADS

ENOUGH_SECONDS, MOST_REPEATS = 0.5, 9


# Polars' allocator would hand memory back seconds after a table is loaded, which would hide what a fit takes.
os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"  # for the processes that measure


def _kilobytes(field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@contextlib.contextmanager
def peak_memory(result: dict):
    """The most that the process grew by, where Linux can tell."""
    gc.collect()
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _kilobytes("VmRSS")
    except OSError:
        before = None
    yield
    result["megabytes"] = float("nan") if before is None else (_kilobytes("VmHWM") - before) / 1024


def _seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _best(times: list[float], again) -> float:
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_REPEATS:
        times.append(again())
    return min(times)


def measure(library: str, name: str, folder: Path | None, equal: bool) -> dict | None:
    warnings.simplefilter("ignore")
    data = tables.load(name, folder)
    X, held = data.as_numbers(), data.folds() == 0
    train, test, truth = X[~held], X[held], data.y[held]
    known = np.unique(data.y[~held])
    y = np.searchsorted(known, data.y[~held]) if data.classify else data.y[~held]
    model = None

    def fit(step: int = 1) -> float:
        nonlocal model
        model = MAKERS[library](data.classify, X.shape[1], equal)
        rows, answers = np.ascontiguousarray(train[::step]), np.ascontiguousarray(y[::step])
        return _seconds(lambda: model.fit(rows, answers))

    if MAKERS[library](data.classify, X.shape[1], equal) is None:
        return None
    fit(1 + len(y) // 2000)  # imports, compiling and thread pools are not the fit's cost
    model.predict(test[:10])
    model, result, predictions = None, {}, []
    with peak_memory(result):
        first = fit()

    def predict() -> float:  # each is a model's first, so work that it puts off until then is counted
        return _seconds(lambda: predictions.append(model.predict(test)))

    predicts = [predict()]
    result["fit"] = _best([first], lambda: (fit(), predicts.append(predict()))[0])
    result["predict"], guess = min(predicts), np.ravel(predictions[0])
    result["row"] = min(_seconds(lambda: [model.predict(test[i : i + 1]) for i in range(10)]) for _ in range(3)) / 10
    right = np.mean(known[guess] == truth) if data.classify else 1 - np.mean((guess - truth) ** 2) / np.var(truth)
    return result | {"score": float(right)}


def _ratio(results: dict, measure: str) -> float:
    return (
        min(result[measure] for library, result in results.items() if library != "whytree")
        / results["whytree"][measure]
    )


def _summarise(everything: dict[str, dict]) -> None:
    for measure in ("fit", "predict"):
        ratios = {name: _ratio(results, measure) for name, results in everything.items()}
        worst = min(ratios, key=ratios.get)
        mean = statistics.geometric_mean(ratios.values())
        print(f"{measure}: {mean:.2f}x the fastest peer (geometric mean); least {ratios[worst]:.2f}x, on {worst}")
    for library in MAKERS:
        pairs = [(r["whytree"], r[library]) for r in everything.values() if library in r and library != "whytree"]
        if pairs:
            fit, predict = (statistics.geometric_mean(b[m] / a[m] for a, b in pairs) for m in ("fit", "predict"))
            row = statistics.geometric_mean(b["row"] / a["row"] for a, b in pairs)
            least_row = min(b["row"] / a["row"] for a, b in pairs)
            memory = statistics.geometric_mean((a["megabytes"] + 1) / (b["megabytes"] + 1) for a, b in pairs)
            score = statistics.mean(a["score"] - b["score"] for a, b in pairs)
            print(f"against {library} on {len(pairs)} tables: fit {fit:.1f}x, predict {predict:.1f}x, ", end="")
            print(f"one row {row:.2f}x (least {least_row:.2f}x), ", end="")
            print(f"{memory:.2f} of its memory, score {score:+.4f}")


def _draw(everything: dict[str, dict], path: Path) -> None:
    from matplotlib.figure import Figure

    names = sorted(everything, key=lambda name: _ratio(everything[name], "fit"))
    figure = Figure((7, 1 + 0.17 * len(names)), dpi=100, layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2, sharex=True, sharey=True), ("fit", "predict"), strict=True):
        axes.barh(names, [_ratio(everything[name], measure) for name in names], color="#0072B2")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=measure, xlabel="times as fast as the fastest peer", ylim=(-0.7, len(names) - 0.3))
        axes.tick_params(labelsize=8)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="Parquet tables and their index.csv; else synthetic ones")
    parser.add_argument("--tables", nargs="+", help="only these")
    peers = [library for library in MAKERS if library != "whytree"]
    parser.add_argument("--peers", nargs="+", choices=peers, default=[peer for peer in peers if peer != "catboost"])
    parser.add_argument("--defaults", action="store_true", help="each library at its defaults, not at equal settings")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    parser.add_argument("--chart", type=Path, help="also draw each table's speed-up here")
    parser.add_argument("--avx2", action="store_true", help="hold whytree, but not its peers, to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ |= {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt"}
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), str(THREADS))
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    workers, everything = {}, {}
    print(f"{'table':20}{'library':12}{'fit ms':>10}{'predict ms':>12}{'score':>8}{'peak MB':>9}")
    for name in options.tables or tables.names(options.folder):
        results = everything[name] = {}
        for library in ["whytree", *options.peers]:
            worker = workers.setdefault(library, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            try:
                result = worker.submit(measure, library, name, options.folder, not options.defaults).result()
            except (BrokenProcessPool, ImportError, RuntimeError, ValueError) as error:
                if library == "whytree":
                    raise
                print(f"{name:20}{library:12}failed: {error!r:.70}")
                workers.pop(library).shutdown()
                continue
            if result:
                results[library] = result
                figures = f"{result['fit'] * 1e3:10.1f}{result['predict'] * 1e3:12.2f}{result['score']:8.4f}"
                print(f"{name:20}{library:12}{figures}{result['megabytes']:9.1f}", flush=True)
        print(f"{name:20}{'speed-up':12}{_ratio(results, 'fit'):9.2f}x{_ratio(results, 'predict'):11.2f}x\n")
        if options.json:
            options.json.write_text(json.dumps(everything, indent=1))
    for worker in workers.values():
        worker.shutdown()
    _summarise(everything)
    if options.chart:
        _draw(everything, options.chart)


if __name__ == "__main__":
    main()
