"""The worked sums are the textbook's, and the grower's own."""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import PLAY, WEATHER, full_tree, mixed

import whytree as library
from whytree import WhytreeError, gain_ratio, gini_after, information_gain, steps

TIE = 1e-10  # scores this close differ only by rounding

ARFF = "% Quinlan's table\n@RELATION weather\n" + "".join(
    f"@attribute '{name}' {{{', '.join(sorted(set(values)))}}}\n" for name, values in (WEATHER | {"play": PLAY}).items()
)
ARFF += "@data\n" + "".join(",".join(row) + "\n" for row in zip(*WEATHER.values(), PLAY, strict=True))


def test_the_weather_table_from_an_arff_file(whytree):
    Path("w.arff").write_text(ARFF)
    assert library.read_table("w.arff").to_dict(as_series=False) == WEATHER | {"play": PLAY}
    nodes = json.loads(whytree("steps w.arff --target play --multiway --json").out)["nodes"]
    gains = {candidate["column"]: round(candidate["gain"], 3) for candidate in nodes[0]["candidates"]}
    assert gains == {"outlook": 0.247, "humidity": 0.152, "windy": 0.048, "temperature": 0.029}
    assert [node["stopped"] for node in nodes if not node["winner"]] == ["it is pure"] * 5
    text = whytree("steps w.arff --target play --multiway").out
    assert text.strip() == str(steps(WEATHER, PLAY, multiway=True))
    assert "entropy after = 4/14 × 0.00000 + 5/14 × 0.97095 + 5/14 × 0.97095 = 0.69354" in text
    assert "gain = 0.94029 − 0.69354 = 0.24675" in text
    assert "temperature is mild  " in text.split("\noutlook is rainy\n")[1].split("windy")[0]


def test_arff_numbers_blanks_and_faults(tmp_path):
    head = "@relation r\n@attribute x real\n@attribute y {1,2}\n@data\n"
    (tmp_path / "t.arff").write_text(head + "1.5,1\n?,2\n3,?\n")
    assert library.read_table(tmp_path / "t.arff").rows() == [(1.5, "1"), (None, "2"), (3.0, None)]
    (tmp_path / "t.arff").write_text(head + "1.5,1\n2,50%\n")
    with pytest.raises(WhytreeError, match=r"cannot be read as ARFF.*line 6"):
        library.read_table(tmp_path / "t.arff")


@pytest.mark.parametrize("criterion", ["entropy", "gini", "gain_ratio"])
@pytest.mark.parametrize("multiway", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_the_worked_sums_is_the_split_that_the_tree_made(seed, multiway, criterion):
    X, y, _ = mixed([25, 90, 200][seed % 3], seed)
    if seed % 2:
        y = y == "a"
    X = X.with_columns(X["joined"].cast(int))  # a tree would also ask about a date's parts
    limit = {"min_samples_leaf": 1 + seed // 3}
    worked = steps(X, y, criterion, multiway, levels=99, thresholds=["size", "joined"], **limit)
    tree = full_tree(X, y, criterion=criterion, multiway=multiway, **limit).model_.trees[0]
    for step, (node, _) in zip(worked.nodes, tree.walk(), strict=True):
        assert list(step.counts) == tree.counts[node].tolist()
        assert (step.stopped is not None) == tree.is_leaf[node]
        for candidate in step.candidates:
            check_sums(candidate, step, criterion)
        if step.winner:
            winner = expected_winner(step.candidates, criterion)
            assert step.winner == winner.column == X.columns[tree.features[node]]
            assert [list(branch.counts) for branch in winner.branches] == tree.counts[tree.children(node)].tolist()


def check_sums(candidate, step, criterion):
    """Check a candidate against the formulas, and against its column's other cuts if those are listed."""
    groups = [branch.counts for branch in candidate.branches]
    gain = step.impurity - gini_after(groups) if criterion == "gini" else information_gain(groups)
    assert candidate.gain == pytest.approx(gain, abs=1e-12)
    if criterion != "gini" and not candidate.charge:
        assert candidate.gain_ratio == pytest.approx(gain_ratio(groups), abs=1e-10)
    cuts = [cut for cut in step.thresholds if cut.column == candidate.column]
    if cuts:
        assert first_best(cuts, lambda cut: cut.gain) == candidate


def expected_winner(candidates, criterion):
    """The candidate with the best gain or, as in C4.5, the best gain ratio among those of at least average gain."""

    def net_gain(candidate):
        return candidate.gain - candidate.charge

    if criterion != "gain_ratio":
        return first_best(candidates, net_gain)
    mean = np.mean([net_gain(candidate) for candidate in candidates])
    eligible = [candidate for candidate in candidates if net_gain(candidate) > mean - TIE]
    return first_best(eligible, lambda candidate: candidate.gain_ratio)


def first_best(candidates, score):
    highest = max(map(score, candidates))
    return next(candidate for candidate in candidates if score(candidate) > highest - TIE)


def test_the_penalty_for_many_categories_is_shown_where_it_decides():
    x = np.arange(60)
    text = str(steps({"id": [f"n{n}" for n in x], "x": x}, (x > 30) ^ (x % 10 == 0), levels=1))
    assert "less what so many categories gain by chance" in text
    assert "The charge for many categories keeps id from winning" in text


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({}, "alike in every column"),
        ({"max_depth": 1}, "max_depth"),
        ({"min_impurity": 0.95}, "min_impurity, 0.95"),
        ({"min_samples_leaf": 3}, "min_samples_leaf"),
        ({"min_impurity_decrease": 0.9}, "min_impurity_decrease"),
    ],
)
def test_a_leaf_says_why_it_stopped(limit, reason):
    assert reason in str(steps([[1], [1], [1], [2], [2]], [0, 0, 1, 1, 1], **limit))


def test_a_big_tree_shows_its_top_levels():
    X, y, _ = mixed(2000)
    worked = steps(X, y)
    assert max(len(step.path) for step in worked.nodes if step.winner) == 2
    assert "top levels only" in str(worked)


def test_a_notebook_gets_tables_in_which_text_stays_text():
    page = steps({"<script>": ["<b>", "$x$"]}, ["&", "</td>"])._repr_html_()
    assert "<table" in page
    assert "&lt;script&gt; is &lt;b&gt;" in page
    assert not any(text in page for text in ("<script>", "$x$", "></td></td>"))


def test_thresholds_need_a_column_that_has_them():
    with pytest.raises(WhytreeError, match="holds categories"):
        steps(WEATHER, PLAY, thresholds="outlook")
    with pytest.raises(WhytreeError, match='did you mean "humidity"'):
        steps(WEATHER, PLAY, thresholds="humid")


def test_numpys_scalars_are_taken_as_the_estimators_take_them():
    X = np.arange(8)[:, None]
    y = list("aaabbbba")
    worked = steps(X, y, multiway=np.False_, thresholds=np.int64(0), min_impurity=np.float32(0.75))
    assert worked == steps(X, y, thresholds=0, min_impurity=0.75)
    assert (len(worked.nodes), len(worked.nodes[0].thresholds)) == (3, 7)
