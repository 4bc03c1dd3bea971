"""The worked sums as headings, lines and tables, which a terminal and a notebook then show in their own ways."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from whytree.errors import counted, listed, printable
from whytree.teach.worked import Candidate, Step, Worked

_MOST_COLUMNS, _MOST_BRANCHES = 20, 30
_TIE = 1e-10


class Block(NamedTuple):
    level: int  # 0 is a node's heading, 1 is about the node, and 2 is about one column
    text: str = ""
    rows: Sequence[Sequence[str]] = ()  # a table, with its header first
    strong: bool = False


def blocks_of(worked: Worked) -> Iterator[Block]:
    for step in worked.nodes:
        yield from node_blocks(step, worked)
    if any(step.winner is None and step.stopped is None for step in worked.nodes):
        yield Block(0, "These are the top levels only; levels (--levels) asks for more.")


def node_blocks(step: Step, worked: Worked) -> Iterator[Block]:
    yield Block(0, " and ".join(f"({c})" if " or " in c and len(step.path) > 1 else c for c in step.path) or "All rows")
    rows, name = sum(step.counts), _impurity_name(worked)
    counts = ", ".join(
        f"{printable(label)}={count:,}" for label, count in zip(worked.classes, step.counts, strict=True)
    )
    shares = [f"{count}/{rows}" for count in step.counts if count]
    terms = " ".join(f"− ({share})²" if name == "Gini" else f"− {share}·log2({share})" for share in shares)
    yield Block(1, f"{counted(rows, 'row')}: {counts}")
    yield Block(1, f"{name} = {'1 ' * (name == 'Gini')}{terms} = {step.impurity:.5f}")
    shown = sorted(step.candidates, key=lambda c: (c.column != step.winner, -_score(c, worked)))[:_MOST_COLUMNS]
    for candidate in step.candidates:
        if candidate in shown or any(cut.column == candidate.column for cut in step.thresholds):
            yield Block(1, printable(candidate.column), strong=True)
            yield from _thresholds([cut for cut in step.thresholds if cut.column == candidate.column], worked)
            yield from _sums(candidate, step, worked)
    if len(shown) < len(step.candidates):
        yield Block(1, f"{counted(len(step.candidates) - len(shown), 'more column')} did worse; the JSON has them all.")
    if step.winner is not None:
        yield Block(1, _verdict(shown[0], step, worked), strong=True)
    elif step.stopped is not None:
        yield Block(1, f"A leaf that answers {printable(step.answer)}, because {step.stopped}.", strong=True)
    else:
        yield Block(1, "Not worked further.")


def _impurity_name(worked: Worked) -> str:
    return "Gini" if worked.criterion == "gini" else "entropy"


def _score(candidate: Candidate, worked: Worked) -> float:
    return candidate.gain_ratio if worked.criterion == "gain_ratio" else candidate.gain - candidate.charge


def _thresholds(cuts: list[Candidate], worked: Worked) -> Iterator[Block]:
    if cuts:
        header = [
            "every cut tried",
            f"if so ({printable('/'.join(worked.classes))})",
            "if not",
            f"{_impurity_name(worked)} after",
            "gain",
        ]
        sides = [["/".join(map(str, branch.counts)) for branch in cut.branches] for cut in cuts]
        rows = [
            [cut.branches[0].condition, *both, f"{cut.after:.5f}", f"{cut.gain:.5f}"]
            for cut, both in zip(cuts, sides, strict=True)
        ]
        yield Block(2, rows=[header, *rows])


def _sums(candidate: Candidate, step: Step, worked: Worked) -> Iterator[Block]:
    rows, branches = sum(step.counts), candidate.branches[:_MOST_BRANCHES]
    more = len(candidate.branches) - len(branches)
    table = [[b.condition, *(f"{n:,}" for n in (*b.counts, sum(b.counts))), f"{b.impurity:.5f}"] for b in branches]
    yield Block(2, rows=[["branch", *map(printable, worked.classes), "rows", _impurity_name(worked)], *table])
    rest = f" + {counted(more, 'more branch', 'more branches')}" if more else ""
    average = " + ".join(f"{sum(branch.counts)}/{rows} × {branch.impurity:.5f}" for branch in branches)
    yield Block(2, f"{_impurity_name(worked)} after = {average}{rest} = {candidate.after:.5f}")
    yield Block(2, f"gain = {step.impurity:.5f} − {candidate.after:.5f} = {candidate.gain:.5f}")
    net = candidate.gain - candidate.charge
    if candidate.charge:
        yield Block(
            2, f"less what so many categories gain by chance: {candidate.gain:.5f} − {candidate.charge:.5f} = {net:.5f}"
        )
    if worked.criterion == "gain_ratio":
        terms = " ".join(f"− {sum(b.counts)}/{rows}·log2({sum(b.counts)}/{rows})" for b in branches)
        yield Block(2, f"split information = {terms}{rest} = {candidate.split_information:.5f}")
        yield Block(2, f"gain ratio = {net:.5f} / {candidate.split_information:.5f} = {candidate.gain_ratio:.5f}")


def _verdict(winner: Candidate, step: Step, worked: Worked) -> str:
    """Who won, and why any column that seems to have done as well did not."""
    score, measure = _score(winner, worked), "gain ratio" if worked.criterion == "gain_ratio" else "gain"
    others = [candidate for candidate in step.candidates if candidate is not winner]
    average = sum(candidate.gain - candidate.charge for candidate in step.candidates) / len(step.candidates)
    barred = [c for c in others if measure == "gain ratio" and c.gain - c.charge < average - _TIE]
    remarks = {
        "It ties with {}, and comes first in the table.": [
            c for c in others if abs(_score(c, worked) - score) <= _TIE and c not in barred
        ],
        f"As in C4.5, a gain under the average of {average:.5f} rules out {{}}.": [
            c for c in barred if c.gain_ratio > score - _TIE
        ],
        "The charge for many categories keeps {} from winning.": [
            c
            for c in others
            if c.charge and c.gain / (c.split_information if measure == "gain ratio" else 1) > score + _TIE
        ],
    }
    notes = [text.format(listed([printable(c.column) for c in rivals])) for text, rivals in remarks.items() if rivals]
    return " ".join([f"{printable(winner.column)} wins, with a {measure} of {score:.5f}.", *notes])
