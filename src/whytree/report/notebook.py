"""How a fitted model shows itself in a notebook."""

import base64

import numpy as np

from whytree.export.summary import headline, score_sentence
from whytree.export.svg import tree_svg
from whytree.model.model import Model
from whytree.report.page import templates

_MOST_COLUMNS = 10


def notebook_html(model: Model) -> str:
    """The picture is an image, since a notebook that is not trusted drops inline SVG."""
    picture, shares = None, model.impurity_importances if model.settings.forest else np.empty(0)
    if not model.settings.forest:
        picture = base64.b64encode(tree_svg(model).encode())
    return (
        templates()
        .get_template("notebook.html")
        .render(
            headline=headline(model),
            score=model.score and score_sentence(model.score, model.outcome.classes is not None),
            picture=picture and picture.decode(),
            columns=[
                (model.schema.names[c], shares[c])
                for c in np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]
                if shares[c]
            ],
        )
    )
