"""Gains, and what each threshold would flag and catch. scripts/thresholds.js lets the reader move among them."""

from typing import Any

import numpy as np

from whytree.errors import printable
from whytree.export.colours import BLUE, GREY
from whytree.export.text import percent
from whytree.model.model import Model
from whytree.model.ranking import Ranking, ranking_of
from whytree.model.scores import TOP_SHARE, Judged
from whytree.model.thresholds import Flagging, at_each_threshold, costs_by_row, costs_of, flagging_by
from whytree.report.charts import Chart, Series, chart_of, scale_of

_MAX_CLASSES = 20  # that the reader can choose among, the largest
_GAINS_POINTS = 101
_FINEST_USUAL = 0.01  # lower thresholds are offered only for a class that is rarer than `_RARE`
_RARE = 0.05


def catching_facts(model: Model, judged: Judged, label: int | None) -> dict[str, Any] | None:
    """The gains chart for the first class, and the data for each; None if no class can be ranked.

    `label` is the class to catch, which comes first. Of two classes, it is the only one.
    """
    width = model.outcome.width
    sizes = np.bincount(judged.target.values, minlength=width)[:width]
    largest = [] if width == 2 else np.argsort(-sizes, kind="stable")[:_MAX_CLASSES].tolist()
    labels = dict.fromkeys(largest if label is None else [label, *largest])
    rankings = {each: ranking for each in labels if (ranking := ranking_of(*judged, each)) is not None}
    if not rankings:
        return None
    classes = [_class_data(model, judged, each, ranking) for each, ranking in rankings.items()]
    chart = _gains_chart(next(iter(rankings.values())), [])
    return {"chart": chart, "data": {"rows": len(judged.predictions), "classes": classes}}


def _class_data(model: Model, judged: Judged, label: int, ranking: Ranking) -> dict[str, Any]:
    stops = _stops(model, judged, label, ranking.rate)
    _, curve, marks = _gains_chart(ranking, stops).lines
    costs = costs_of(model)
    return {
        "name": printable(model.outcome.class_names[label]),
        "rate": ranking.rate,
        "missCost": costs[label],
        "alarmCost": costs[1 - label] if len(costs) == 2 else 1,
        "caughtInTenth": percent(float(ranking.caught_in(TOP_SHARE))),
        "caughtInHalf": percent(float(ranking.caught_in(1 / 2))),
        "curve": curve.points,
        "stops": [
            [stop.threshold, stop.flagged, stop.caught, stop.in_use, mark]
            for stop, mark in zip(stops, marks.points, strict=True)
        ],
    }


def _stops(model: Model, judged: Judged, label: int, rate: float) -> list[Flagging]:
    """The slider's thresholds, from the lowest up. The model's own rule is one, if it is a threshold."""
    predictions = judged.predictions[:, : model.outcome.width]
    costs = costs_by_row(costs_of(model), judged.target)
    by_threshold = {
        stop.threshold: stop
        for stop in at_each_threshold(predictions, judged.target, label, costs)
        if rate < _RARE or (stop.threshold or 0) >= _FINEST_USUAL
    }
    in_use = flagging_by(model.decision, predictions, judged.target, label, costs)
    if in_use.threshold is not None:
        by_threshold[in_use.threshold] = in_use
    return sorted(by_threshold.values(), key=lambda stop: stop.threshold or 0)


def _gains_chart(ranking: Ranking, stops: list[Flagging]) -> Chart:
    """Three lines: picking rows at random, picking the likeliest first, and where each of the stops is."""
    shares = np.linspace(0, 1, _GAINS_POINTS)
    ends = np.array([0.0, 1.0])
    flagged = np.array([stop.flagged for stop in stops])
    caught = np.array([stop.caught for stop in stops])
    return chart_of(
        scale_of("rows flagged, the likeliest first", 0, 1, percent),
        scale_of("found", 0, 1, percent),
        [
            Series(GREY, ends, ends, "guide"),
            Series(BLUE, shares, ranking.caught_in(shares), "line"),
            Series(BLUE, flagged, caught, "dots"),
        ],
    )
