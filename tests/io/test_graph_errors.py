"""An ambiguous pair of files gets a message with the place, the cause and the option that settles it."""

import pytest
from own_files import EDGES, NODES, assert_same_graph, read

CONTINUOUS = "id,gender\n" + "".join(f"{node},{node / 7}\n" for node in range(30))
MATRIX = "".join(" ".join("01"[abs(u - v) == 1] for v in range(8)) + "\n" for u in range(8))
NUMBERED = "id,gender\n" + "".join(f"{node},{'FM'[node % 2]}\n" for node in range(8))
CASES = {
    "unknown node": (
        EDGES + "ann,zed\n",
        NODES,
        [],
        ["edges.csv, line 6", "'zed'", "data.drop_unknown_nodes"],
    ),
    "id twice": (
        EDGES,
        NODES + "ann,M,31.5,Köln\n",
        [],
        ["nodes.csv, line 6", "'ann'", "line 2", "'gender'"],
    ),
    "empty id": (EDGES, NODES + ",M,3,Köln\n", [], ["line 6", "is empty"]),
    "no such column": (EDGES, NODES, ["sensitive=gendre"], ["Did you mean gender", "'age', 'city'"]),
    "no column chosen": (EDGES, NODES, ["sensitive="], ["'gender', 'age'", "data.sensitive"]),
    "no node table": (EDGES, NODES, ["nodes="], ["data.nodes"]),
    "one group": (EDGES, NODES.replace(",M,", ",F,"), [], ["only one value, 'F'"]),
    "continuous": ("0 1\n1 2\n", CONTINUOUS, [], ["looks continuous", "data.bins="]),
    "bad bins": (EDGES, NODES, ["sensitive=age", "bins=old"], ["data.bins takes numbers"]),
    "a word among bins": (EDGES, NODES.replace("27", "unk"), ["sensitive=age", "bins=40"], ["groups=unk"]),
    "users and films": ("user,film\n1,2\n2,3\n", NUMBERED, [], ["users and items", "user_item"]),
    "users and items": ("user_id,item_id\n1,2\n2,3\n", NUMBERED, [], ["users and items", "profiling"]),
    "ratings": ("1::2::5::978300760\n2::3::3::978302109\n", NUMBERED, [], ["users and items"]),
    "matrix": (MATRIX, NUMBERED, [], ["adjacency matrix"]),
    "negative weight": ("from,to,w\nann,bob,1\nann,cat,-2\n", NODES, ["weight=w"], ["line 3", "negative"]),
    "weight is an end": (EDGES, NODES, ["weight=target"], ["'target' holds ends"]),
    "only self-loops": ("from,to\nann,ann\n", NODES, [], ["no edge between"]),
    "one column": ("source\nann\nbob\n", NODES, [], ["a pair needs two"]),
    "no such feature": (EDGES, NODES, ["exclude=town"], ["no column 'town'", "data.exclude"]),
    "two id columns": ("1,2\n2,3\n", "a,b,gender\n1,3,F\n2,1,M\n3,2,F\n", [], ["'a', 'b'", "data.node_id"]),
    "too few edges": (EDGES, NODES, [], ["Too few edges", "data.test_fraction"]),
    "truncated": (EDGES + "ann", NODES, [], ["edges.csv, line 6", "truncated"]),
}


def train(fairadj, folder, edges, nodes, *settings):
    (folder / "edges.csv").write_text(edges, encoding="utf-8")
    (folder / "nodes.csv").write_text(nodes, encoding="utf-8")
    data = ["edges=edges.csv", "nodes=nodes.csv", "sensitive=gender", *settings]
    return fairadj("train", "--config=custom", *(f"--config.data.{setting}" for setting in data))


@pytest.mark.parametrize("case", CASES)
def test_message(fairadj, tmp_path, case):
    edges, nodes, settings, phrases = CASES[case]
    outcome = train(fairadj, tmp_path, edges, nodes, *settings)
    assert (outcome.status, outcome.out) == (2, "")
    assert [phrase for phrase in phrases if phrase not in outcome.err] == []


def test_the_option_drops_unknown_nodes(tmp_path, caplog):
    assert_same_graph(read(tmp_path, EDGES + "ann,zed\n", drop_unknown_nodes=True), read(tmp_path))
    assert "dropped 1 row" in caplog.text


def test_the_options_settle_a_table_that_looks_like_users_and_items(tmp_path):
    graph = read(tmp_path, "user_id,item_id\n1,2\n2,3\n", NUMBERED, source="user_id", target="item_id")
    assert graph.edges.tolist() == [[1, 2], [2, 3]]
