"""whytree show"""

from whytree.cli import options
from whytree.cli.terminal import progress


def show(
    model: options.SavedModel,
    max_depth: options.TopLevels = None,
    tree: options.TreeNumber = None,
    leaves: options.Leaves = None,
    whole: options.Whole = False,
) -> None:
    """Print a saved model and its score. A large tree is summarised.

    \b
    Example:
      whytree show loans.whytree
      whytree show loans.whytree --all
      whytree show loans.whytree --max-depth 3
    """
    from whytree.cli.describing import described, forest_overview, tree_overview
    from whytree.export.text import reading_limit, tree_text
    from whytree.model.file import load_model

    options.check_at_most_one({"--all": whole, "--leaves": leaves is not None, "--max-depth": max_depth is not None})
    with progress("Reading"):
        fitted = load_model(model)
        if whole or max_depth is not None:
            body = tree_text(fitted, tree or 0, max_depth, reading_limit(fitted))
        elif fitted.settings.forest and tree is None and leaves is None:
            body = forest_overview(fitted)
        else:
            body = tree_overview(fitted, tree or 0, leaves)
        text = described(fitted, body)
    print(text)
