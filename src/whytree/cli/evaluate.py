"""whytree evaluate"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from whytree.cli import options
from whytree.cli.terminal import progress
from whytree.errors import printable
from whytree.export.columns import aligned
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.model.scores import Confusion
    from whytree.table.sheet import Reading

_MOST_CLASSES = 20  # across a confusion table


@options.reads_a_table
def evaluate(
    reading: "Reading",
    model: options.SavedModel,
    data: options.Data,
    target: options.Answers = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on a table that has the true answers.

    \b
    Example:
      whytree evaluate loans.whytree last-year.csv
    """
    from whytree.cli.describing import score_data
    from whytree.cli.new_rows import rows_with_answers
    from whytree.export.summary import score_sentence
    from whytree.files.source import source_name
    from whytree.model.file import load_model
    from whytree.model.scores import confusion_of, score_of

    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = load_model(model)
        table, truth = rows_with_answers(fitted, data, target, reading, threads)
        classify = fitted.outcome.classes is not None
        values, trained = fitted.values(table, threads), fitted.learned_from(table, threads)
        mixed = not trained and fitted.overlaps(table)
    score = score_of(values, replace(truth, weights=None), "the training rows" if trained else source_name(str(data)))
    confusion = confusion_of(values, truth) if classify else None
    if as_json:
        result = {"rows": score.rows, "training_rows": trained or mixed, **score_data(score, classify)}
        print(json.dumps(result | (_confusion_data(confusion) if confusion else {}), indent=2))
        return
    print(score_sentence(score, classify))
    if trained or mixed:
        print(f"The model learned from {'some of ' * mixed}these rows, so that score flatters it.")
        if fitted.score is not None:
            print(f"A fair one: {score_sentence(fitted.score, classify)}")
    if confusion is not None:
        print(f"\n{_confusion_table(confusion)}")


def _confusion_data(confusion: "Confusion") -> dict[str, Any]:
    return {
        "classes": confusion.names,
        "confusion": confusion.counts.tolist(),
        "precision": dict(zip(confusion.names, confusion.precision, strict=True)),
        "recall": dict(zip(confusion.names, confusion.recall, strict=True)),
    }


def _confusion_table(confusion: "Confusion") -> str:
    from whytree.export.text import percent

    names = [printable(name) for name in confusion.names]
    across = len(names) if len(names) <= _MOST_CLASSES else 0
    rows = [["true ↓  predicted →" if across else "class", *names[:across], "rows", "precision", "recall"]]
    for name, counts, *shares in zip(names, confusion.counts, confusion.precision, confusion.recall, strict=True):
        figures = [f"{count:,}" for count in (*counts[:across], counts.sum())]
        rows.append([name, *figures, *("-" if share is None else percent(share, 1) for share in shares)])
    return aligned(rows)
