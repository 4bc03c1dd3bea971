"""A model and its score, in words for a terminal."""

from whytree.errors import printable
from whytree.explain.gains import leading_columns
from whytree.export.columns import aligned
from whytree.export.decisions import decision_notes
from whytree.export.summary import headline, score_sentences
from whytree.export.text import percent, reading_limit, rounded, tree_text
from whytree.export.tree_summary import summary_text
from whytree.model.mixture import uncorrected
from whytree.model.model import Model
from whytree.model.scores import Judged, Score
from whytree.model.tree_summary import summary_if_large


def described(model: Model, body: str, sizes: dict[int, Score] | None = None, judged: Judged | None = None) -> str:
    """The body between the model's headline and its score. `sizes` has the scores of other numbers of leaves."""
    parts = [headline(model), body]
    classify = model.outcome.classes is not None
    if model.score is not None:
        parts.append("\n".join(score_sentences(model, judged)))
        if sizes:
            chosen = model.trees[0].leaf_count
            table = _table_of_sizes(sizes | {chosen: model.score}, chosen, classify)
            parts.append(f"Smaller and larger trees, which --max-leaf-nodes asks for:\n{table}")
    return "\n\n".join(parts)


def _table_of_sizes(scores: dict[int, Score], chosen: int, classify: bool) -> str:
    """Each number of leaves, over the measure that the summary leads with."""
    counts = sorted(scores)
    in_order = [scores[leaves] for leaves in counts]
    rows = [["  leaves", *(f"{leaves:,} (this)" if leaves == chosen else f"{leaves:,}" for leaves in counts)]]
    rare = [score.rare for score in in_order if score.rare is not None]
    if len(rare) == len(in_order):
        rows.append(["  in the top tenth", *(percent(each.caught) for each in rare)])
        rows.append(["  AUC", *(f"{each.auc:.3f}" for each in rare)])
    elif losses := [score.chosen_loss for score in in_order if score.chosen_loss is not None]:
        rows.append([f"  {losses[0].loss.heading}", *(rounded(each.value) for each in losses)])
    elif classify:
        rows.append(["  accuracy", *(percent(score.value, 1) for score in in_order)])
    else:
        rows.append(["  R²", *(f"{score.value:.3f}" for score in in_order)])
    return aligned(rows)


def tree_overview(model: Model, number: int = 0, most_leaves: int | None = None, is_saved: bool = True) -> str:
    """A small tree whole, or a large one's summary."""
    summary = summary_if_large(model, number, most_leaves)
    if summary is None:
        return tree_text(model, number, limit=reading_limit(model))
    command = f"`whytree show --tree {number} --all`" if model.settings.forest else "`whytree show --all`"
    saving = "" if is_saved else ", once -o has saved it"
    return summary_text(summary, f"{command} prints them all{saving}.")


def forest_overview(model: Model) -> str:
    """The settings that a forest chose, and the columns that it gains most from."""
    votes = "" if model.calibration is None else " Its votes are calibrated."
    table = aligned([[f"  {printable(name)}", percent(share)] for name, share in leading_columns(model)])
    heading = "The columns that its splits gain most from, beyond chance:\n"
    columns = heading + table if table else "No column's splits gain more than they could by chance."
    return "\n".join([_how_grown(model) + votes, *decision_notes(model), columns])


def _how_grown(model: Model) -> str:
    """Sentences on the settings of a forest's trees."""
    chosen = printable(", ".join(f"{name}={value}" for name, value in model.chosen.items()))
    recipes = uncorrected(model.mixture)
    text = f"Grown with {chosen}."
    if len(recipes) > 1:
        text = f"Grown with a mixture of {len(recipes)} settings; {recipes[0].n_trees:,} trees have {chosen}."
    if any(component.corrects for component in model.mixture):
        text += " The second half of its trees learned to correct the first half."
    return text
