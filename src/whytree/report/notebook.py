"""How a fitted model shows itself in a notebook."""

import base64

from whytree.explain.gains import leading_columns
from whytree.export.summary import introduction, score_sentences
from whytree.export.svg import summary_svg, tree_svg
from whytree.export.tree_summary import summary_sentence
from whytree.model.model import Model
from whytree.model.tree_summary import summary_if_large
from whytree.report.templating import templates


def notebook_html(model: Model) -> str:
    """A model's headline and score, with a picture of a tree or the leading columns of a forest.

    The picture is an image, since a notebook that is not trusted drops inline SVG.
    """
    forest = model.settings.forest
    summary = None if forest else summary_if_large(model)
    picture = None
    if not forest:
        picture = tree_svg(model) if summary is None else summary_svg(summary)
    template = templates().get_template("notebook.html")
    return template.render(
        headline=introduction(model),
        score=" ".join(score_sentences(model)),
        picture=picture and base64.b64encode(picture.encode()).decode(),
        summary=summary and summary_sentence(summary),
        columns=leading_columns(model) if forest else [],
    )
