"""Arguments and options that several commands share."""

import csv
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from whytree.errors import WhytreeError, listed, printable, quoted
from whytree.model.settings import Settings

if TYPE_CHECKING:
    from whytree.model.decision import DecisionRule
    from whytree.model.model import Model
    from whytree.table.target import Outcome
    from whytree.workflow.examples import ColumnChoices

Data = Annotated[Path, Argument(metavar="DATA", help="CSV, Excel, Parquet, ARFF or JSON lines; - is standard input.")]
SavedModel = Annotated[Path, Argument(metavar="MODEL", help="A file that `whytree fit -o` wrote.")]
TargetName = Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Threads = Annotated[int | None, Option("--n-jobs", metavar="N", help="Threads to use; -1 is all.  [default: all]")]

Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or local. DATA may then be a folder or a glob.")
]
TreeNumber = Annotated[int | None, Option(metavar="N", help="Which of a forest's trees, counting from 0.")]
Answers = Annotated[
    str | None, Option("--target", "-t", metavar="COLUMN", help="The true answers.  [default: as in training]")
]
Threshold = Annotated[
    str | None, Option(metavar="CLASS=P", help="Predict this class if its probability is P or more, as in bad=0.2.")
]
Cost = Annotated[
    list[str] | None, Option(metavar="CLASS=X", help="Missing this class costs X, and any other 1. May be repeated.")
]
TopLevels = Annotated[int | None, Option(min=0, metavar="N", help="Show only the top N levels.")]
Leaves = Annotated[
    int | None, Option(min=2, metavar="N", help="Summarise the tree in N leaves.  [default: 12, if it has over 20]")
]
Whole = Annotated[bool, Option("--all", help="Every leaf of a large tree, and not its summary.")]

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_at_most_one(given: dict[str, bool]) -> None:
    """Refuse options that exclude each other. `given` says of each flag whether it was."""
    flags = [flag for flag, is_given in given.items() if is_given]
    if len(flags) > 1:
        raise WhytreeError(f"give only one of {listed(flags)}")


def columns(help: str) -> Any:
    """An option that names a column, and may be given several times."""
    return Option(metavar="COLUMN", help=f"{help} May be repeated.")


Task = Annotated[
    Literal["classification", "regression"] | None,
    Option(help="Predict a class or a number.  [default: from the target]"),
]
Drop = Annotated[list[str] | None, columns("Leave this column out.")]
Keep = Annotated[list[str] | None, columns("Keep this column, although it looks like an ID.")]
Unchanged = Annotated[list[str] | None, columns("Suggest no change to this column.")]
WantedAnswer = Annotated[str | None, Option(metavar="ANSWER", help="The class or number to aim for.")]
Category = Annotated[list[str] | None, columns("Read this column as categories.")]
Number = Annotated[list[str] | None, columns("Read this column as numbers.")]
Date = Annotated[list[str] | None, columns("Read this column as dates.")]

Order = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=A,B,C", help="Put this column's categories in order, from the lowest. May be repeated."),
]

Criterion = Annotated[
    Literal["entropy", "gini", "gain_ratio", "squared_error", "absolute_error", "poisson"] | None,
    Option(
        metavar="NAME",
        help="How to score a split: entropy, gini or gain_ratio for classes; squared_error, absolute_error or poisson "
        "for a number.  [default: the first]",
    ),
]
ClassCriterion = Annotated[
    Literal["entropy", "gini", "gain_ratio"] | None, Option(help="How to score a split.  [default: entropy]")
]
Multiway = Annotated[bool | None, Option("--multiway", help="Split into one branch for each category, as in ID3.")]
MaxDepth = Annotated[int | None, Option(min=1, metavar="N", help="At most N splits on the way to a leaf.")]
MinSamplesLeaf = Annotated[int | None, Option(min=1, metavar="N", help="At least N rows in a leaf.  [default: 1]")]
MinImpurity = Annotated[float | None, Option(metavar="X", help="Do not split a node whose impurity is X or less.")]
MinImpurityDecrease = Annotated[
    float | None,
    Option(metavar="X", help="Split a node only if the fall in impurity, times its share of the rows, is X or more."),
]

_READING = {
    "header": Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")],
    "separator": Annotated[str | None, Option(metavar="MARK", help='What is between cells, such as ";" or tab.')],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")],
    "decimal": Annotated[str | None, Option(metavar="MARK", help='The decimal mark, "." or ",".')],
    "day_first": Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date like 01/03/2024.")
    ],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or by number from 1.")],
}


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that settle how a file is read. They reach it together, as its first argument."""

    def run(**given: Any) -> None:
        from whytree.table.sheet import ReadOptions

        command(ReadOptions(**{name: given.pop(name) for name in _READING}), **given)

    declared = list(signature(command).parameters.values())[1:]
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _READING.items()]
    run.__name__ = command.__name__
    run.__doc__ = command.__doc__
    run.__dict__["__signature__"] = Signature([*declared, *added])
    return run


def model_of_one_target(path: Path) -> "Model":
    """A saved model. Only the library and `show` take one that has several targets."""
    from whytree.model.file import load_model

    model = load_model(path)
    if model.outcome.parts:
        raise WhytreeError(
            f"{printable(path)} predicts several targets, and this command takes one; in Python, save one of them "
            "with whytree.load(...).for_target(...).save(...)"
        )
    return model


def settings_among(given: dict[str, Any]) -> dict[str, Any]:
    """The options that were given and that are settings of a model."""
    return {name: value for name, value in given.items() if name in Settings.__annotations__ and value is not None}


def column_choices_among(given: dict[str, Any]) -> "ColumnChoices":
    """What a command's options say about the file's columns. Only `fit` has roles, orders and constraints."""
    from whytree.table.schema import Kind
    from whytree.workflow.examples import ColumnChoices

    kinds: dict[str, Kind] = {}
    for kind in (Kind.CATEGORY, Kind.NUMBER, Kind.DATE):
        for name in given[kind.value] or ():
            if kinds.setdefault(name, kind) != kind:
                raise WhytreeError(f"column {quoted(name)} cannot be both --{kinds[name]} and --{kind}")
    return ColumnChoices(
        target=given["target"],
        classify=None if given["task"] is None else given["task"] == "classification",
        weight=given.get("weight"),
        group=given.get("group"),
        time=given.get("time"),
        drop=given["drop"] or (),
        keep=given["keep"] or (),
        kinds=kinds,
        orders=dict(map(_order_in, given.get("order") or ())),
        increasing=given.get("increasing") or (),
        decreasing=given.get("decreasing") or (),
    )


def _order_in(text: str) -> tuple[str, tuple[str, ...]]:
    """The column and the categories in a value of --order. As in a CSV file, one that has a comma is quoted."""
    name, _, rest = text.partition("=")
    labels = tuple(label.strip() for label in next(csv.reader([" ".join(rest.splitlines())], skipinitialspace=True)))
    if len(labels) < 2 or not all(labels) or len(set(labels)) < len(labels):
        raise WhytreeError(
            f"--order takes a column and two or more different categories, as in size=S,M,L, and not {quoted(text)}"
        )
    return name, labels


def _number_in(text: str) -> float:
    """A number, which may be written as a percentage."""
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def coverage_in(text: str | None) -> float | None:
    """The chance that --interval gives, if it is given."""
    if text is None:
        return None
    with suppress(ValueError):
        if 0 < (coverage := _number_in(text)) < 1:
            return coverage
    raise WhytreeError(f"--interval takes a chance between 0 and 1, such as 0.9 or 90%, and not {quoted(text)}")


def one_column(by: Sequence[str] | None) -> str | None:
    """The column that --by names, if it is given. A second is refused, and not dropped."""
    if by and len(by) > 1:
        raise WhytreeError("--by takes one column; run the command again for another")
    return by[0] if by else None


def by_class(given: Sequence[str] | None, option: str) -> dict[str, float]:
    """The numbers in an option's values, each of which is CLASS=NUMBER. A class may hold an equals sign itself."""
    numbers = {}
    for text in given or ():
        label, mark, number = text.rpartition("=")
        try:
            numbers[label] = _number_in(number)
        except ValueError:
            mark = ""
        if not mark:
            raise WhytreeError(f"{option} takes CLASS=NUMBER, not {quoted(text)}")
    return numbers


def decision_among(threshold: str | None, costs: Sequence[str] | None, outcome: "Outcome") -> "DecisionRule | None":
    """The rule that --threshold or --cost asks for, if either is given."""
    from whytree.model.decision import cost_rule, threshold_rule

    if threshold is not None and costs:
        raise WhytreeError("give --threshold or --cost, and not both")
    if threshold is not None:
        return threshold_rule(outcome, *by_class([threshold], "--threshold").popitem())
    return cost_rule(outcome, by_class(costs, "--cost")) if costs else None


def wanted_answer(text: str | None, outcome: "Outcome") -> str | float | None:
    """The class or the number that --to gives."""
    if text is None or outcome.classes is not None:
        return text
    try:
        return float(text)
    except ValueError:
        raise WhytreeError(f"the model predicts a number, so --to must be a plain one, not {quoted(text)}") from None


def check_output(output: Path | None, *inputs: Path, suffixes: Sequence[str] = ()) -> None:
    """Refuse, before any work is done, an output that could not be written or that is one of the inputs."""
    if output is None:
        return
    if output.is_dir():
        raise WhytreeError(f"{printable(output)} is a folder; name a file to write")
    if suffixes and output.suffix and output.suffix.lower() not in suffixes:
        raise _wrong_suffix(output, suffixes)
    if not output.parent.is_dir():
        raise WhytreeError(f"there is no folder {printable(output.parent)}")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise WhytreeError(f"writing to {printable(output)} would overwrite an input; choose another name")


def check_picture(output: Path | None, *inputs: Path) -> None:
    """`check_output` for a picture, whose name must say which format to draw in."""
    check_output(output, *inputs)
    if output is not None and output.suffix.lower() not in _PICTURES:
        raise _wrong_suffix(output, _PICTURES)


def _wrong_suffix(output: Path, suffixes: Sequence[str]) -> WhytreeError:
    return WhytreeError(f"cannot write {printable(output)}; end the name with {listed(suffixes, 'or', None)}")
