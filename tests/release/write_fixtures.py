"""Write the fixtures of the release that is on the path, into the current folder. See README.md."""

import ast
import contextlib
import importlib
import inspect
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd
from commands import LINK_RUN, PLUS_RUN, PROFILING_RUN, SWEEP

import fairadj_jax
from fairadj_jax.cli import main

MODULES = ("alternate", "losses", "theory", "training", "trial", "config", "data.records", "data.synthetic")
PACKAGES = ("ops", "models", "links")


def write_inputs(size=48):
    """Made-up people, who mostly befriend their own club and gender."""
    rng = np.random.default_rng(0)
    ids = np.array([f"p{number:02d}" for number in range(size)])
    gender, club = rng.choice(["F", "M"], size), rng.choice(["chess", "choir"], size)
    people = {"id": ids, "gender": gender, "club": club, "town": rng.choice(["Köln", "Lyon", "York"], size)}
    chance = np.where(club[:, None] == club, 0.4, 0.04) * np.where(gender[:, None] == gender, 1.3, 0.8)
    first, second = np.nonzero(np.triu(rng.random((size, size)) < chance, 1))
    pd.DataFrame(people).to_csv("people.csv", index=False)
    pd.DataFrame({"source": ids[first], "target": ids[second]}).to_csv("friendships.csv", index=False)


def run(*words):
    if main([str(word) for word in words]):
        raise SystemExit(f"{words} failed")


def write_folders():
    for command in (LINK_RUN, PLUS_RUN, PROFILING_RUN, SWEEP):
        run(*command)
    Path("expected").mkdir()
    for graph in sorted(Path("runs").rglob("graph.npz"), reverse=True):
        if (graph.parent / "split_000/test_scores.csv").exists():
            method = fairadj_jax.load_model(graph.parent).method
            run("recommend", f"--run={graph.parent}", "--k=3", f"--out=expected/top_{method}.csv")
    (scores,) = Path("runs").glob("custom-*/baseline_vgae/split_000/test_scores.csv")
    repair = ("repair", f"--run={scores.parents[1]}")
    run(*repair, f"--fit={scores}", "--degree=0.5", "--save-map=map.json")
    run(*repair, "--map=map.json", f"--scores={scores}", "--out=expected/repaired.csv")
    for lock in Path("runs").rglob("*.lock"):
        lock.unlink()


def declared(body):
    """The public names that these statements define, each with its statement."""
    for node in body:
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        names = [node.name] if hasattr(node, "name") else [t.id for t in targets if isinstance(t, ast.Name)]
        yield from ((name, node) for name in names if not name.startswith("_"))


def described(name, value, node):
    """`name(parameters)` for a function or class, then a class's methods."""
    line = name
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        with contextlib.suppress(TypeError, ValueError):
            parameters = inspect.signature(value).parameters.values()
            named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            line += f"({','.join(named)})"
    yield line
    if isinstance(node, ast.ClassDef):
        for member, inner in declared(node.body):
            if isinstance(inner, ast.FunctionDef):
                yield from described(f"{name}.{member}", getattr(value, member), inner)


def forget_this_machine():
    for record in Path("runs").glob("*/config.json"):  # It names its inputs by this machine's paths.
        record.write_text(record.read_text().replace(f"{Path.cwd()}/", ""))
    for lock in Path("runs").rglob("*.lock"):
        lock.unlink()


def write_names(modules=(*MODULES, "links"), packages=PACKAGES):
    inner = [
        f"{package}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(importlib.import_module(f"fairadj_jax.{package}").__path__)
    ]
    lines = []
    for name in fairadj_jax.__all__:
        value = getattr(fairadj_jax, name)
        if inspect.ismodule(value):
            continue
        found = list(described(name, value, ast.parse(inspect.getsource(value)).body[0]))
        # Models and audits are returned, never built, so their constructors are no promise.
        found[0] = name if name in ("Audit", "Model") else found[0]
        lines += [f"fairadj_jax {line}" for line in found]
    for path in sorted([*modules, *inner]):
        module = importlib.import_module(f"fairadj_jax.{path}")
        lines += [f"{module.__name__} {name}" for name in getattr(module, "__all__", ())]
        for name, node in declared(ast.parse(inspect.getsource(module)).body):
            lines += [f"{module.__name__} {line}" for line in described(name, getattr(module, name), node)]
    Path("names.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write_inputs()
    write_folders()
    write_names()
