"""Time the explanations on a small and a large model, and SHAP values beside the shap package's."""

import sys
import tempfile
from pathlib import Path

import shap
import tables
from rest import PLAIN, compare, seconds
from sklearn import ensemble

import whytree
from whytree.explain.reasons import reason_lines


def shap_values(name: str, data: tables.Data) -> None:
    """On forests grown with equal settings."""
    X, kind = data.as_numbers(), "RandomForestClassifier" if data.classify else "RandomForestRegressor"
    settings = {key: value for key, value in PLAIN.items() if data.classify or key != "voting"}
    ours, theirs = getattr(whytree, kind)(**settings).fit(X, data.y), getattr(ensemble, kind)(max_features="sqrt")
    explainer = shap.TreeExplainer(theirs.fit(X, data.y))
    nodes = sum(map(len, ours.model_.trees)) / sum(tree.tree_.node_count for tree in theirs.estimators_)
    for rows in (X[:1], X[:32]):
        what = f"SHAP, {name}, {len(rows)} rows, {nodes:.2f} of the nodes"
        compare(what, lambda r=rows: ours.shap_values(r), "the shap package", lambda r=rows: explainer.shap_values(r))


def methods(name: str, data: tables.Data, folder: Path) -> None:
    for family in ("DecisionTree", "RandomForest"):
        model = getattr(whytree, family + ("Classifier" if data.classify else "Regressor"))().fit(data.X, data.y)
        work = {
            "explain 1,000": lambda m=model: m.explain(data.X[:1000]),
            "what_if": lambda m=model: m.what_if(data.X[1]),
            "rules": model.rules,
            "importance": lambda m=model: m.importance(data.X, data.y),
            "report": lambda m=model: m.report(folder / "report.html", data.X, data.y),
        }
        print(f"{name}, {family}:", ", ".join(f"{what} {seconds(run):.3f} s" for what, run in work.items()), flush=True)
        if family == "DecisionTree":
            taken = seconds(lambda m=model: reason_lines(m.model_, m._table(data.X), 2))
            print(f"{name}, a column of reasons: {len(data.y) / taken:,.0f} rows a second")


def main() -> None:
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    names = ("credit-g", "concrete", "letter", "adult") if source else ("synthetic-small", "synthetic-numbers")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            data = tables.load(name, source)
            shap_values(name, data)
            methods(name, data, Path(folder))


if __name__ == "__main__":
    main()
