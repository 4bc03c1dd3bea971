"""How a fitted model shows itself in a notebook."""

from markupsafe import Markup

from whytree.display import picture_html, without_formulas
from whytree.explain.gains import leading_columns
from whytree.export.summary import introduction, score_sentences
from whytree.export.svg import summary_svg, tree_svg
from whytree.export.tree_summary import summary_sentence
from whytree.model.model import Model
from whytree.model.tree_summary import summary_if_large
from whytree.report.templating import templates


def notebook_html(model: Model) -> str:
    """A model's headline and score, with a picture of a tree or the leading columns of a forest."""
    forest = model.settings.forest
    has_picture = not forest and not model.outcome.parts
    summary = summary_if_large(model) if has_picture else None
    picture = ""
    if summary is not None:
        picture = picture_html(summary_svg(summary), summary_sentence(summary))
    elif has_picture:
        picture = picture_html(tree_svg(model), "The tree")
    template = templates().get_template("notebook.html")
    view = template.render(
        headline=introduction(model),
        score=" ".join(score_sentences(model)),
        is_forest=forest,
        picture=Markup(picture),
        is_summary=summary is not None,
        columns=leading_columns(model) if forest else [],
    )
    return without_formulas(view)
