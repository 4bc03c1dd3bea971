"""whytree steps"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, quoted

if TYPE_CHECKING:
    from whytree.table.sheet import ReadOptions


@options.reads_a_table
def steps(
    reading: "ReadOptions",
    data: options.Data,
    target: options.TargetName,
    criterion: options.ClassCriterion = None,
    multiway: options.Multiway = None,
    levels: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Work out N levels.  [default: all of a small tree, the top of a large one]"),
    ] = None,
    thresholds: Annotated[list[str] | None, options.columns("List every threshold tried for this column.")] = None,
    task: options.Task = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    category: options.Category = None,
    number: options.Number = None,
    date: options.Date = None,
    max_depth: options.MaxDepth = None,
    min_samples_leaf: options.MinSamplesLeaf = None,
    min_impurity: options.MinImpurity = None,
    min_impurity_decrease: options.MinImpurityDecrease = None,
    n_jobs: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show every sum by which a tree chooses its splits. You can check them against a textbook.

    \b
    Example:
      whytree steps weather.arff --target play --multiway
      whytree steps penguins.csv --target species --criterion gini --levels 1 --thresholds bill_length_mm
    """
    given = options.settings_among(locals())
    from whytree.teach import steps as teaching
    from whytree.workflow.examples import examples_in

    with progress("Reading"):
        examples = examples_in(data, options.column_choices_among(locals()), reading)
        classes = examples.target.outcome.classes
        if classes is None:
            raise WhytreeError(f"steps works with classes, but {quoted(target)} is a number; see --task")
        answers = classes[examples.target.values]
        worked = teaching.steps(
            examples.features, answers, levels=levels, thresholds=thresholds or (), n_jobs=n_jobs, **given
        )
    say("\n".join(examples.summary))
    print(worked.to_json() if as_json else worked)
