"""The worked sums as headings, lines and tables, which a terminal and a notebook then show in their own ways."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from whytree.errors import counted, listed, printable
from whytree.teach.worked import Branch, Candidate, Step, Worked

# The text is for a person to check by hand, so it is cut short. The JSON has everything.
_MAX_COLUMNS = 20
_MAX_BRANCHES = 30
_TIE = 1e-10  # scores this close differ only by rounding


class Level(IntEnum):
    """What a block is about, which is also how far it is indented."""

    HEADING = 0
    NODE = 1
    COLUMN = 2


class Block(NamedTuple):
    """A line of text, or a table."""

    level: Level
    text: str = ""
    rows: Sequence[Sequence[str]] = ()  # a table, with its header first
    strong: bool = False


def blocks_of(worked: Worked) -> Iterator[Block]:
    """The blocks of every node, and a note if the tree goes deeper."""
    for step in worked.nodes:
        yield from node_blocks(step, worked)
    if any(step.winner is None and step.stopped is None for step in worked.nodes):
        yield Block(Level.HEADING, "These are the top levels only; levels (--levels) asks for more.")


def node_blocks(step: Step, worked: Worked) -> Iterator[Block]:
    """One node's heading and impurity, the sums for each of its columns, and what came of them."""
    yield Block(Level.HEADING, _path_text(step.path))
    counts = (f"{printable(label)}={count:,}" for label, count in zip(worked.classes, step.counts, strict=True))
    yield Block(Level.NODE, f"{counted(sum(step.counts), 'row')}: {', '.join(counts)}")
    formula = _gini_formula(step.counts) if worked.criterion == "gini" else _entropy_formula(step.counts)
    yield Block(Level.NODE, f"{_impurity_name(worked)} = {formula} = {step.impurity:.5f}")

    def winner_then_score(candidate: Candidate) -> tuple[bool, float]:
        return candidate.column != step.winner, -_score(candidate, worked)

    best = sorted(step.candidates, key=winner_then_score)[:_MAX_COLUMNS]
    for candidate in step.candidates:
        cuts = [cut for cut in step.thresholds if cut.column == candidate.column]
        if candidate in best or cuts:
            yield Block(Level.NODE, printable(candidate.column), strong=True)
            if cuts:
                yield _cuts_table(cuts, worked)
            yield _branches_table(candidate, worked)
            yield from (Block(Level.COLUMN, line) for line in _sums(candidate, step, worked))
    n_left_out = len(step.candidates) - len(best)
    if n_left_out:
        yield Block(Level.NODE, f"{counted(n_left_out, 'more column')} did worse; the JSON has them all.")

    if step.winner is not None:
        yield Block(Level.NODE, _verdict(best[0], step, worked), strong=True)
    elif step.stopped is not None:
        yield Block(Level.NODE, f"A leaf that answers {printable(step.answer)}, because {step.stopped}.", strong=True)
    else:
        yield Block(Level.NODE, "Not worked further.")


def _path_text(path: tuple[str, ...]) -> str:
    if not path:
        return "All rows"
    if len(path) == 1:
        return path[0]
    return " and ".join(f"({condition})" if " or " in condition else condition for condition in path)


def _impurity_name(worked: Worked) -> str:
    return "Gini" if worked.criterion == "gini" else "entropy"


def _gini_formula(counts: Sequence[int]) -> str:
    total = sum(counts)
    return "1 " + " ".join(f"− ({count}/{total})²" for count in counts if count)


def _entropy_formula(counts: Sequence[int], most_terms: int | None = None) -> str:
    total = sum(counts)
    return " ".join(f"− {count}/{total}·log2({count}/{total})" for count in counts[:most_terms] if count)


def _net_gain(candidate: Candidate) -> float:
    """Its gain, less the penalty for many categories."""
    return candidate.gain - candidate.charge


def _score(candidate: Candidate, worked: Worked) -> float:
    """The figure by which candidates compete."""
    return candidate.gain_ratio if worked.criterion == "gain_ratio" else _net_gain(candidate)


def _cuts_table(cuts: list[Candidate], worked: Worked) -> Block:
    """A table of every threshold that was tried for one column."""

    def counts_text(branch: Branch) -> str:
        return "/".join(map(str, branch.counts))

    classes = printable("/".join(worked.classes))
    rows = [["every cut tried", f"if so ({classes})", "if not", f"{_impurity_name(worked)} after", "gain"]]
    for cut in cuts:
        left, right = cut.branches
        rows.append([left.condition, counts_text(left), counts_text(right), f"{cut.after:.5f}", f"{cut.gain:.5f}"])
    return Block(Level.COLUMN, rows=rows)


def _branches_table(candidate: Candidate, worked: Worked) -> Block:
    """A table of each branch's counts and impurity."""
    rows = [["branch", *map(printable, worked.classes), "rows", _impurity_name(worked)]]
    for branch in candidate.branches[:_MAX_BRANCHES]:
        counts = [f"{count:,}" for count in branch.counts]
        rows.append([branch.condition, *counts, f"{sum(branch.counts):,}", f"{branch.impurity:.5f}"])
    return Block(Level.COLUMN, rows=rows)


def _sums(candidate: Candidate, step: Step, worked: Worked) -> Iterator[str]:
    """The lines of arithmetic that lead from a candidate's branches to its score."""
    n_rows = sum(step.counts)
    shown = candidate.branches[:_MAX_BRANCHES]
    n_left_out = len(candidate.branches) - len(shown)
    rest = f" + {counted(n_left_out, 'more branch', 'more branches')}" if n_left_out else ""
    average = " + ".join(f"{sum(branch.counts)}/{n_rows} × {branch.impurity:.5f}" for branch in shown)
    yield f"{_impurity_name(worked)} after = {average}{rest} = {candidate.after:.5f}"
    yield f"gain = {step.impurity:.5f} − {candidate.after:.5f} = {candidate.gain:.5f}"
    net = _net_gain(candidate)
    if candidate.charge:
        yield f"less what so many categories gain by chance: {candidate.gain:.5f} − {candidate.charge:.5f} = {net:.5f}"
    if worked.criterion == "gain_ratio":
        sizes = [sum(branch.counts) for branch in candidate.branches]
        formula = _entropy_formula(sizes, _MAX_BRANCHES)
        yield f"split information = {formula}{rest} = {candidate.split_information:.5f}"
        yield f"gain ratio = {net:.5f} / {candidate.split_information:.5f} = {candidate.gain_ratio:.5f}"


def _verdict(winner: Candidate, step: Step, worked: Worked) -> str:
    """The sentences that say which column won, and why any that seems to have done as well did not."""
    by_ratio = worked.criterion == "gain_ratio"
    score = _score(winner, worked)
    average_gain = sum(map(_net_gain, step.candidates)) / len(step.candidates)
    tied = []
    under_average = []
    penalised = []
    for rival in step.candidates:
        if rival is winner:
            continue
        name = printable(rival.column)
        if by_ratio and _net_gain(rival) < average_gain - _TIE:
            if rival.gain_ratio > score - _TIE:
                under_average.append(name)
        elif abs(_score(rival, worked) - score) <= _TIE:
            tied.append(name)
        score_without_penalty = rival.gain / rival.split_information if by_ratio else rival.gain
        if rival.charge and score_without_penalty > score + _TIE:
            penalised.append(name)

    measure = "gain ratio" if by_ratio else "gain"
    sentences = [f"{printable(winner.column)} wins, with a {measure} of {score:.5f}."]
    if tied:
        sentences.append(f"It ties with {listed(tied)}, and comes first in the table.")
    if under_average:
        sentences.append(
            f"As in C4.5, a gain under the average of {average_gain:.5f} rules out {listed(under_average)}."
        )
    if penalised:
        sentences.append(f"The charge for many categories keeps {listed(penalised)} from winning.")
    return " ".join(sentences)
