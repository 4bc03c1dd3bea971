"""whytree rules"""

import json

from whytree.cli import options
from whytree.cli.terminal import progress


def rules(model: options.SavedModel, tree: options.TreeNumber = None, as_json: options.Json = False) -> None:
    """Print a tree as if/then rules, with their coverage and accuracy.

    \b
    Example:
      whytree rules loans.whytree
    """
    from whytree.explain.rules import rules_of
    from whytree.model.file import load_model

    with progress("Reading"):
        found = rules_of(load_model(model), tree or 0)
    print(json.dumps(found.to_dicts(), indent=2) if as_json else found)
