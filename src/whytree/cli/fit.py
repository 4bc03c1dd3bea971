"""whytree fit"""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, printable
from whytree.model.settings import CLASS_CRITERIA, FOREST_DEFAULTS, NUMBER_CRITERIA, Settings
from whytree.threads import thread_count

if TYPE_CHECKING:
    from whytree.learn.fitting import Fit
    from whytree.table.sheet import ReadOptions
    from whytree.workflow.examples import Examples

_TREE_ONLY = ("prune", "multiway")
_FOREST_ONLY = ("n_estimators", "voting")
_TABLES = (".csv", ".tsv", ".parquet", ".arff", ".xlsx", ".xls", ".jsonl", ".gz")


def _number_or_word(text: str) -> int | float | str:
    """A setting as it would be written in Python. `Settings.check` says whether it is allowed."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


@options.reads_a_table
def fit(
    reading: "ReadOptions",
    data: options.Data,
    target: options.TargetName,
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")] = None,
    forest: Annotated[bool, Option("--forest", help="A random forest: more accurate, less readable.")] = False,
    task: options.Task = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    category: options.Category = None,
    number: options.Number = None,
    date: options.Date = None,
    order: options.Order = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="How much each row counts.")] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Keep rows with the same value, such as one customer's, together when holding rows out.",
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Tune and score on later rows, by this column.  [default: a date by which the rows are sorted]",
        ),
    ] = None,
    no_time: Annotated[bool, Option("--no-time", help="Tune and score on rows from any time.")] = False,
    balanced: Annotated[bool, Option("--balanced", help="Give every class the same total weight.")] = False,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    fixed: Annotated[list[str] | None, options.columns("Never suggest a change to this column.")] = None,
    increasing: Annotated[list[str] | None, options.columns("The answer may only rise with this column.")] = None,
    decreasing: Annotated[list[str] | None, options.columns("The answer may only fall with this column.")] = None,
    of: Annotated[
        str | None, Option(metavar="CLASS", help="The class whose chance rises or falls.  [default: the second]")
    ] = None,
    criterion: options.Criterion = None,
    multiway: options.Multiway = None,
    prune: Annotated[
        bool | None,
        Option(
            "--prune/--no-prune",
            help="Always, or never, cut back the splits that fit only noise.  [default: prune from 40 rows up; "
            "with --max-depth or --max-leaf-nodes, find the best tree of that size; with other limits, do not prune]",
        ),
    ] = None,
    max_depth: options.MaxDepth = None,
    max_leaf_nodes: Annotated[int | None, Option(min=2, metavar="N", help="At most N leaves.")] = None,
    min_samples_leaf: Annotated[
        Any,
        Option(
            parser=_number_or_word,
            metavar="N",
            help="At least N rows in a leaf, or a share such as 0.01.  [default: 1; a forest chooses]",
        ),
    ] = None,
    min_impurity: options.MinImpurity = None,
    min_impurity_decrease: options.MinImpurityDecrease = None,
    splitter: Annotated[
        Literal["best", "random"] | None,
        Option(help="Search for the best threshold, or try one at random.  [default: best; a forest chooses]"),
    ] = None,
    max_features: Annotated[
        Any,
        Option(
            parser=_number_or_word,
            metavar="N",
            help="Try N random columns at a split, a share such as 0.5, or sqrt.  [default: all; a forest chooses]",
        ),
    ] = None,
    n_estimators: Annotated[
        int | None, Option("--trees", "--n-estimators", min=1, metavar="N", help="Trees in a forest.  [default: 100]")
    ] = None,
    voting: Annotated[
        Literal["calibrated", "soft", "hard"] | None,
        Option(help="How a forest's votes become probabilities.  [default: calibrated]"),
    ] = None,
    random_state: Annotated[
        int | None,
        Option("--random-state", "--seed", min=0, metavar="N", help="Seeds every random draw.  [default: 0]"),
    ] = None,
    n_jobs: options.Threads = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Learn a tree or a forest from a table, print it, and score it.

    \b
    Example:
      whytree fit loans.csv --target written_off -o loans.whytree
      whytree fit loans.csv --target written_off --forest --drop branch
      whytree fit loans.csv --target written_off --decreasing income --of yes
    """
    given = options.settings_among(locals())
    choices = options.column_choices_among(locals())
    from whytree.cli.describing import described, forest_overview, tree_overview
    from whytree.features.fields import check_fixed
    from whytree.model.file import save_model
    from whytree.workflow.examples import examples_in

    options.check_output(output, data)
    if output is not None and output.suffix.lower() in _TABLES:
        raise WhytreeError(f"-o saves a model and not a table; name it {printable(output.with_suffix('.whytree'))}")
    if time and no_time:
        raise WhytreeError("give --time or --no-time, and not both")
    if cluster and group:
        raise WhytreeError("--group is not supported on a cluster")
    with progress("Reading"):
        files = [data]
        if cluster:
            from whytree.workflow.on_cluster import files_in, fit_files

            files = files_in(data)
        examples = examples_in(files[0], choices, reading, whole=len(files) == 1)
        given["time"] = None if no_time else examples.time or Settings.time
        settings = _settings(given, balanced, classify=examples.target.outcome.classes is not None)
        settings = _with_constraints(settings, examples, of)
        if not cluster:  # so that a mistake is found before the work. A cluster's first file may lack a class.
            options.decision_among(threshold, cost, examples.target.outcome)
        check_fixed(fixed or (), examples.features.columns)
        say("\n".join(examples.summary))
        if cluster:
            say(f"Reading {counted(len(files), 'file')} in that way on the cluster.")
            fitted = fit_files(cluster, files, examples, settings, reading)
        else:
            fitted = _fit_here(examples, settings, thread_count(n_jobs))
        if fixed:
            fitted = fitted._replace(model=fitted.model.with_fixed(fixed))
        model = fitted.model
        if decision := options.decision_among(threshold, cost, model.outcome):
            model = replace(model, decision=decision)
            fitted = fitted._replace(model=model)
        if output is not None:
            save_model(model, output)
        if as_json:
            rows = model.training.rows if cluster else examples.features.height
            result = json.dumps(_as_data(fitted, examples, rows), indent=2)
        else:
            overview = forest_overview(model) if forest else tree_overview(model, is_saved=output is not None)
            result = described(model, overview, fitted.sizes, fitted.judged)
    if output is not None:
        say(f"Saved {printable(output)}.")
    print(result)


def _fit_here(examples: "Examples", settings: Settings, threads: int) -> "Fit":
    from whytree.table.frames import frame_of
    from whytree.workflow.compiling import compiling_ahead
    from whytree.workflow.fitting import TrainingData, fit_model

    features = examples.features
    # Any column that looks like an ID has been left out by now, unless the user chose to keep it.
    data = TrainingData(frame_of(features), examples.target, examples.conventions, trusted=features.columns)
    with compiling_ahead(settings.forest, threads):
        return fit_model(data, settings, threads, scored=True)


def _settings(given: dict[str, Any], balanced: bool, classify: bool) -> Settings:
    """The settings that the options ask for. An option that does not apply is refused."""
    forest = given["forest"]
    for name in _TREE_ONLY if forest else _FOREST_ONLY:
        if name in given:
            flag = {"n_estimators": "trees", "prune": "prune" if given[name] else "no-prune"}.get(name, name)
            raise WhytreeError(f"--{flag} {'is for a single tree' if forest else 'needs --forest'}")
    for_classes: list[str] = ["voting"] if "voting" in given else []
    if balanced:
        for_classes.append("balanced")
    if for_classes and not classify:
        raise WhytreeError(f"--{for_classes[0]} is for classes, but the target is a number; see --task")
    criterion = given.get("criterion", (CLASS_CRITERIA if classify else NUMBER_CRITERIA)[0])
    if classify and criterion not in CLASS_CRITERIA:
        raise WhytreeError(f"--criterion {criterion} is for a number, but the target is classes; see --task")
    if not classify and criterion not in NUMBER_CRITERIA:
        raise WhytreeError(f"--criterion {criterion} is for classes, but the target is a number; see --task")
    defaults = FOREST_DEFAULTS if forest else Settings()
    settings = replace(defaults, **given, class_weight="balanced" if balanced else None, oob_score=forest)
    settings = replace(settings, criterion=criterion)
    settings.check(classify)
    return settings


def _with_constraints(settings: Settings, examples: "Examples", of: str | None) -> Settings:
    """The settings with the constraints that the options ask for, on the chance of the class that is named."""
    from whytree.model.decision import class_place

    if not examples.directions:
        if of is not None:
            raise WhytreeError("--of names the class for --increasing and --decreasing, but neither is given")
        return settings
    outcome = examples.target.outcome
    if of is None:
        return replace(settings, monotonic_cst=examples.directions)
    if outcome.classes is None:
        raise WhytreeError("--of is for classes, but the target is a number; see --task")
    if outcome.width == 1:  # a cluster's other files may have another, which could come before it or after
        raise WhytreeError("--of needs both classes to be in the file, or in the first of a cluster's files")
    if class_place(outcome, of) > 0:
        return replace(settings, monotonic_cst=examples.directions)
    opposites = {name: -direction for name, direction in examples.directions.items()}
    return replace(settings, monotonic_cst=opposites, monotonic_class=0)


def _as_data(fitted: "Fit", examples: "Examples", rows: int) -> dict[str, Any]:
    """What --json prints."""
    from whytree.export.constraints import constraints_as_data
    from whytree.export.summary import flagging_of
    from whytree.workflow.evaluating import score_figures

    model = fitted.model
    score = model.score
    other = model.other_score
    classify = model.outcome.classes is not None
    rare = score and score.rare
    flagging = flagging_of(model, fitted.judged)
    return {
        "rows": rows,
        "columns": examples.n_file_columns,
        "task": "classification" if classify else "regression",
        "target": model.outcome.name,
        "features": {column.name: column.kind for column in model.schema.columns},
        "left_out": examples.left_out,
        "fixed": [model.schema.names[place] for place in model.fixed],
        "constraints": constraints_as_data(model),
        "criterion": model.settings.criterion,
        "trees": len(model.trees),
        "leaves": sum(tree.leaf_count for tree in model.trees),
        "chosen": model.chosen,
        "mixture": [component.to_dict() for component in model.mixture],
        "other_sizes": [{"leaves": leaves, "score": size.value} for leaves, size in fitted.sizes.items()],
        "score": score and score.value,
        "score_source": score and score.source,
        "time": model.time_column if model.training.is_in_time else None,
        "other_score": other and {"score": other.value, "source": other.source, "time": other.time},
        "rare_class": rare
        and {
            "class": model.outcome.class_names[rare.label],
            "rate": rare.rate,
            "top_tenth": rare.caught,
            "auc": rare.auc,
        },
        "rule": flagging
        and {name: value for name, value in asdict(flagging).items() if name not in ("in_use", "cheapest")},
        **(score_figures(score, classify) if score else {}),
    }
