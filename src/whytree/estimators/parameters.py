"""The estimators' parameters and fitted attributes in words. Each is written once, for every docstring that has it."""

from inspect import cleandoc
from typing import TypeVar

from whytree.estimators.base import Estimator

Kind = TypeVar("Kind", bound=type[Estimator])

_EXAMPLE = "Example:"

_CLASSIFIER_PARAMETERS = """
criterion: how a split is scored. "entropy" (also called "log_loss") takes the largest information gain, and "gini"
    the largest fall in Gini impurity. "gain_ratio" divides the information gain by the entropy of the branches' sizes.
class_weight: how much the rows of each class count. Give a dict from class to weight, or "balanced" to give every
    class the same total weight. A forest also takes "balanced_subsample", which balances each tree's own rows. The
    probabilities are then weighted too; to change only the answers, use `with_costs` or `with_threshold`.
monotonic_cst: with two classes, columns that may move the chance of the second class in only one direction. Give a
    dict from column name to 1 (the chance may only rise as the column does) or -1 (it may only fall), or a list with
    1, -1 or 0 (no constraint) for each column.
"""

_REGRESSOR_PARAMETERS = """
criterion: how a split is scored. "squared_error" (also called "friedman_mse") predicts means, "absolute_error"
    predicts medians, and "poisson" is for counts.
monotonic_cst: columns that may move the prediction in only one direction. Give a dict from column name to 1 (the
    prediction may only rise as the column does) or -1 (it may only fall), or a list with 1, -1 or 0 (no constraint)
    for each column.
"""

_TREE_PARAMETERS = """
prune: whether to cut back the splits that fit only noise. "auto" chooses the tree's size by cross-validation, and
    draws each leaf's answer a little towards its parent's. Given `max_depth` or `max_leaf_nodes`, it searches for the
    best tree within that limit. Given only other limits, or under 40 rows, it leaves the tree as it grew. True always
    prunes. False never does: the tree grows until its leaves are pure or a limit stops it, as in scikit-learn.
multiway: if True, a split on categories has one branch for each category, as in ID3. Otherwise it has two branches.
splitter: "best" tries every threshold of a column, and "random" tries one at random.
max_features: how many columns, drawn at random, to try at each split. Give a whole number, a fraction of the
    columns, "sqrt", "log2", or None for all of them.
min_samples_leaf: the fewest rows that a leaf may have, as a whole number or a fraction of all the rows.
"""

_FOREST_PARAMETERS = """
n_estimators: the number of trees.
splitter: "best" searches each column for its best threshold, and "random" tries one at random. "auto" lets the forest
    choose, by trying settings on its out-of-bag rows: those that a tree did not draw, and so did not learn from.
max_features: how many columns, drawn at random, to try at each split. Give a whole number, a fraction of the
    columns, "sqrt", "log2", or None for all of them. "auto" lets the forest choose.
min_samples_leaf: the fewest rows that a leaf may have, as a whole number or a fraction of all the rows. "auto" lets
    the forest choose.
bootstrap: if True, each tree learns from rows that are drawn at random, with replacement. If False, each has them all.
max_samples: how many rows each tree draws, as a whole number or a multiple of the table's rows, such as 0.5. None
    draws as many as the table has. So does "auto", but it may draw more where the classes hardly overlap.
oob_score: if True, score the forest on its out-of-bag rows and keep that as `oob_score_`. It may also be a function
    of the true and the predicted answers, which then gives the score.
warm_start: if True, a later `fit` keeps the trees and the chosen settings, and adds trees up to `n_estimators`.
verbose: if above 0, print the progress of a long fit.
"""

_VOTING = """
voting: how the trees' votes become probabilities. "soft" is the mean of the trees' probabilities, and "hard" is the
    share of trees that vote for each class. "calibrated" corrects the soft vote on out-of-bag rows, so that a chance
    of 80% comes true about 80% of the time.
"""

_SHARED_PARAMETERS = """
max_depth: the most splits between the top of a tree and any leaf. None sets no limit.
max_leaf_nodes: the most leaves that a tree may have. None sets no limit.
min_samples_split: the fewest rows that a node needs in order to be split, as a whole number or a fraction of them all.
min_weight_fraction_leaf: the smallest share of the rows' total weight that a leaf may have, from 0 to 0.5.
min_impurity: a node is not split if its impurity, as `criterion` measures it, is this or less.
min_impurity_decrease: a node is split only if the fall in impurity, times its share of the rows, is at least this.
ccp_alpha: a penalty for each leaf. Splits that gain less than it are cut back, so a larger one gives a smaller tree.
categorical_features: columns of numbers to treat as categories, such as postcodes. Give their names, their positions
    from 0, or True or False for each column. Text needs no mention: short labels are taken as categories, and prose
    is split by the words that it contains.
time: the name or position of a column that puts the rows in order of time. The model is then tuned and scored on
    later rows than it learned from. "auto" takes a date column by which the rows are sorted, and None takes none.
random_state: the seed of every random draw. The same data and seed give the same model, on any number of threads.
    None gives a new seed each time.
n_jobs: the number of threads. None or -1 uses every processor, -2 all but one, and so on.
"""

_CLASSIFIER_ATTRIBUTES = """
classes_: the classes, in the order of `predict_proba`'s columns. With several targets, a list with an array for each.
n_classes_: how many classes there are.
"""

_SHARED_ATTRIBUTES = """
n_features_in_: the number of columns that it learned from.
feature_names_in_: their names, if they had any.
n_outputs_: the number of targets.
feature_importances_: each column's share of the fall in impurity. `importance` gives a fairer measure.
expected_value_: the mean prediction for the training rows, from which `shap_values` start.
fixed_: the columns that `what_if` never suggests changing. `with_fixed` sets them.
time_: the column by which it was scored on later rows, or None.
model_: what was learned, in whytree's own form. It is for whytree's use, and may change between releases.
"""

_TREE_ATTRIBUTES = """
tree_: a copy of the tree in scikit-learn's layout, if that can hold it.
max_features_: how many columns each split tried.
ccp_alpha_: if the tree was pruned, the penalty for each leaf that cross-validation chose.
shrinkage_: if it was pruned, how far each answer is drawn towards its parent's: as if by so many more rows.
agreement_: only on a tree from a forest's `mimic`, how closely it follows that forest. The best is 1.
"""

_FOREST_ATTRIBUTES = """
estimators_: the trees, each as a fitted estimator. `len(forest)`, `forest[0]` and a loop over the forest work too.
estimator_: an unfitted tree with the parameters of the last of those.
estimators_samples_: for each tree, the positions of the rows that it drew.
mixture_: the settings that the trees were grown with, as a dict for each group of trees that share them.
max_features_, min_samples_leaf_, splitter_: the commonest of those settings.
max_samples_: how many rows each tree drew, in the terms of `max_samples`.
word_share_: if the forest chose so, the share of its splits that try only the words of a text.
trusts_categories_: if the forest chose so, that columns with many categories compete with no penalty.
oob_score_: with `oob_score`, the accuracy or R² on out-of-bag rows.
"""

_OUT_OF_BAG_PROBABILITIES = """
oob_decision_function_: with `oob_score`, each training row's probabilities from the trees that did not draw it.
"""

_OUT_OF_BAG_PREDICTIONS = """
oob_prediction_: with `oob_score`, each training row's prediction from the trees that did not draw it.
"""


def with_parameters_described(kind: Kind) -> Kind:
    """Add an estimator's parameters and fitted attributes to its docstring, before the example."""
    if kind.__doc__ is None:  # as under python -OO
        return kind
    introduction, example = cleandoc(kind.__doc__).split(_EXAMPLE)
    paragraphs = [
        introduction.strip(),
        "Parameters (those that scikit-learn also has keep their meanings):",
        _joined(_parameters_of(kind)),
        "After `fit`, it has these attributes:",
        _joined(_attributes_of(kind)),
        _EXAMPLE + example,
    ]
    kind.__doc__ = "\n\n".join(paragraphs)
    return kind


def _parameters_of(kind: type[Estimator]) -> list[str]:
    blocks = [_FOREST_PARAMETERS if kind._forest else _TREE_PARAMETERS]
    if kind._forest and kind._classify:
        blocks.append(_VOTING)
    blocks.append(_CLASSIFIER_PARAMETERS if kind._classify else _REGRESSOR_PARAMETERS)
    return [*blocks, _SHARED_PARAMETERS]


def _attributes_of(kind: type[Estimator]) -> list[str]:
    blocks = [_CLASSIFIER_ATTRIBUTES] if kind._classify else []
    blocks.append(_SHARED_ATTRIBUTES)
    if not kind._forest:
        return [*blocks, _TREE_ATTRIBUTES]
    return [*blocks, _FOREST_ATTRIBUTES, _OUT_OF_BAG_PROBABILITIES if kind._classify else _OUT_OF_BAG_PREDICTIONS]


def _joined(blocks: list[str]) -> str:
    return "\n".join(block.strip() for block in blocks)
