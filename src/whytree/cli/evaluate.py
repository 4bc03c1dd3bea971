"""whytree evaluate"""

import json
from typing import TYPE_CHECKING

from whytree.cli import options
from whytree.cli.terminal import progress
from whytree.errors import printable
from whytree.export.columns import aligned
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.model.scores import Confusion
    from whytree.table.sheet import ReadOptions

_MAX_CLASSES = 20  # across a confusion table, which would otherwise be too wide to read


@options.reads_a_table
def evaluate(
    reading: "ReadOptions",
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
    from whytree.export.summary import score_sentence
    from whytree.files.source import source_name
    from whytree.model.file import load_model
    from whytree.workflow.evaluating import evaluation_of
    from whytree.workflow.new_rows import rows_with_answers

    threads = thread_count(n_jobs)
    with progress("Reading"):
        fitted = load_model(model)
        table, truth = rows_with_answers(fitted, data, target, reading, threads)
        evaluation = evaluation_of(fitted, table, truth, source_name(str(data)), threads)
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
        return
    classify = fitted.outcome.classes is not None
    print(score_sentence(evaluation.score, classify))
    if evaluation.training_rows != "none":
        which = "some of these" if evaluation.training_rows == "some" else "these"
        print(f"The model learned from {which} rows, so that score flatters it.")
        if fitted.score is not None:
            print(f"A fair one: {score_sentence(fitted.score, classify)}")
    if evaluation.confusion is not None:
        print(f"\n{_confusion_table(evaluation.confusion)}")


def _confusion_table(confusion: "Confusion") -> str:
    """A line for each class, with its counts by predicted class if there is room for them."""
    from whytree.export.text import percent

    names = [printable(name) for name in confusion.names]
    across = len(names) if len(names) <= _MAX_CLASSES else 0
    rows = [["true ↓  predicted →" if across else "class", *names[:across], "rows", "precision", "recall"]]
    for name, counts, *shares in zip(names, confusion.counts, confusion.precision, confusion.recall, strict=True):
        figures = [f"{count:,}" for count in (*counts[:across], counts.sum())]
        rows.append([name, *figures, *("-" if share is None else percent(share, 1) for share in shares)])
    return aligned(rows)
