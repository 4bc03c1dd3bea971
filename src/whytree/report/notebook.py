"""How a fitted model shows itself in a notebook."""

import base64

from whytree.explain.gains import leading_columns
from whytree.export.summary import introduction, score_sentences
from whytree.export.svg import tree_svg
from whytree.model.model import Model
from whytree.report.templating import templates


def notebook_html(model: Model) -> str:
    """A model's headline and score, with a picture of a tree or the leading columns of a forest.

    The picture is an image, since a notebook that is not trusted drops inline SVG.
    """
    forest = model.settings.forest
    template = templates().get_template("notebook.html")
    return template.render(
        headline=introduction(model),
        score=" ".join(score_sentences(model)),
        picture=None if forest else base64.b64encode(tree_svg(model).encode()).decode(),
        columns=leading_columns(model) if forest else [],
    )
