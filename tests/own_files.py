"""Made-up people and friendships, and a way to read them from text."""

import numpy as np
import pandas as pd

import fairadj_jax

NODES = "id,gender,age,city\nann,F,31.5,Köln\nbob,M,45,Köln\ncat,F,27,New York\nJosé,M,52.25,New York\n"
EDGES = "source,target\nann,bob\nann,cat\nbob,José\ncat,José\n"


def read(folder, edges=EDGES, nodes=NODES, sensitive="gender", **options):
    """The graph in two files with this text, or these bytes."""
    for name, content in (("edges.csv", edges), ("nodes.csv", nodes)):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return fairadj_jax.read_graph(folder / "edges.csv", folder / "nodes.csv", sensitive, **options)


def edge_ids(graph):
    return {frozenset(pair) for pair in graph.node_ids[graph.edges].tolist()}


def group_of(graph):
    names = [*graph.group_names, None]
    return {node: names[group] for node, group in zip(graph.node_ids.tolist(), graph.groups, strict=True)}


def assert_same_graph(graph, clean):
    assert graph.node_ids.tolist() == clean.node_ids.tolist()
    assert graph.edges.tolist() == clean.edges.tolist()
    assert graph.groups.tolist() == clean.groups.tolist()
    np.testing.assert_array_equal(graph.features.toarray(), clean.features.toarray())


def made_up_frames(size=120, seed=0):
    """Friendships and people, who mostly befriend their own club and gender."""
    rng = np.random.default_rng(seed)
    gender, club = rng.choice(["F", "M"], size), rng.choice(["chess", "choir", "rowing", "film"], size)
    ids = np.array([f"p{number:03d}" for number in range(size)])
    people = {"id": ids, "gender": gender, "age": rng.integers(18, 70, size), "club": club}
    people["postcode"] = rng.choice([10115, 20095, 50667], size)
    chance = np.where(club[:, None] == club, 0.2, 0.01) * np.where(gender[:, None] == gender, 1.5, 0.6)
    first, second = np.nonzero(np.triu(rng.random((size, size)) < chance, 1))
    return pd.DataFrame({"source": ids[first], "target": ids[second]}), pd.DataFrame(people)


def write_made_up_files(folder):
    friendships, people = made_up_frames()
    friendships.to_csv(folder / "friendships.csv", index=False)
    people.to_csv(folder / "people.csv", index=False)
