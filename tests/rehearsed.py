"""Checks that count the kernels which a process has used, and so need a process of their own."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from numba.core.dispatcher import Dispatcher
from scipy.sparse import csr_matrix

import whytree
from whytree.cli import run
from whytree.kernels.compiler.cache import KernelCache
from whytree.kernels.grow.grower import compile_pool, grow_trees
from whytree.learn import growing
from whytree.rehearsal import REHEARSALS
from whytree.workflow.compiling import _REHEARSALS

PENGUINS = str(Path(__file__).parents[1] / "examples" / "penguins.csv")


def signatures():
    """By kernel, how many forms of it have been used. Those for a second process's head start are left out."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("whytree.kernels")]
    found = {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}
    kernels = [each for each in found if isinstance(each._cache, KernelCache) and "pool" not in each.__name__]
    return {each.__name__: len(each.signatures) for each in kernels}


def use_the_library(folder):
    penguins = whytree.read_table(PENGUINS).drop_nulls("body_mass_g")
    X, y = penguins.drop("species"), penguins["species"]
    numbers = penguins.select(pl.col(pl.Float64)).to_numpy()
    matrix = csr_matrix(np.random.default_rng(0).random((len(y), 5000)) > 0.97)
    for kind in (whytree.DecisionTreeClassifier, whytree.RandomForestClassifier):
        for table in (X, numbers, numbers.astype(np.float32), matrix):
            for model in (kind(), kind(criterion="gini", class_weight="balanced"), kind(max_leaf_nodes=5)):
                model.fit(table, y).predict_proba(table)
                model.explain(table[:1])
        kind().fit(X, np.column_stack([y, y == "Gentoo"])).predict(X)
        kind(monotonic_cst={"body_mass_g": 1}).fit(X, y == "Gentoo").report(f"{folder}/r.html", X, y == "Gentoo")
    others, mass = X.drop("body_mass_g"), X["body_mass_g"]
    whytree.RandomForestRegressor(criterion="absolute_error").fit(others, mass).predict_interval(others)


def use_the_command(folder):
    for more in ([], ["--forest"]):
        assert not run(["fit", PENGUINS, "--target", "species", "-o", f"{folder}/m", *more])
        for name, *options in (
            ["predict", "-o", f"{folder}/p.csv"],
            ["why", "--row", "3"],
            ["importance"],
            ["evaluate"],
        ):
            assert not run([name, f"{folder}/m", PENGUINS, *options])


def everything():
    for name in _REHEARSALS:
        REHEARSALS[name]()
    before = signatures()
    assert all(before.values()), before
    with tempfile.TemporaryDirectory() as folder:
        use_the_library(folder)
        use_the_command(folder)
    assert signatures() == before, signatures().items() - before.items()


def beside_a_first_fit():
    REHEARSALS["small nodes"]()
    REHEARSALS["answers"]()
    calls = []
    growing.grow_trees = lambda *arguments: calls.append(arguments) or grow_trees(*arguments)
    whytree.RandomForestClassifier().fit([[0], [1], [2]], [0, 1, 1])
    task, _, buffers, *_ = calls[0]
    compile_pool(task, buffers)
    assert len(compile_pool.signatures) == 1


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]]()
