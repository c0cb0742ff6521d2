"""Whatever the bytes, the reader gives a result or an InputError."""

import contextlib
import gzip
import io
import os
import random

import networkx as nx
import pandas as pd
import pytest
from own_files import read

import fairadj_jax as fj
from fairadj_jax.io.lists import LIST_NAMES, long_lists
from fairadj_jax.io.tables import read_table

ROUNDS = int(os.environ.get("FAIRADJ_FUZZ_ROUNDS", 80))
EDGES = "source,target,w,day\n1,2,0.5,2024-01-31\n2,3,1,2024-02-01\n3,4,2,2024-03-05\n4,1,7,2023-12-24\n"
NODES = "id,gender,age,joined\n1,F,20,1 May 2020\n2,M,3.5,2 May 2020\n3,F,,3 May 2020\n4,M,41,4 Jun 2021\n"
LISTS = [
    'user,items\n1,"[[2, 0.5], [3, 0.1]]"\n2,"[(\'1\', 1), {""id"": 4}]"\n',
    "user,r1,r2,r3\n1,2,3,4\n2,1,,3\n",
]
PIECES = [
    *",;\t| \n\r\"'#%=-+.:[]{}()\\0129e\0",
    *(
        "::",
        "\n\n",
        '""',
        "\n#",
        "\nTotal,",
        "sep=;\n",
        "% bip\n",
        "1e999",
        "-inf",
        "é",
        "\ufeff",
        "\x1f",
        "²",
        "٣",
    ),
    *(
        "id",
        "source",
        "Unnamed: 0",
        "9" * 30,
        "\\ud800",
        "%%MatrixMarket ",
        "*Vertices 2\n",
        " {}\n",
        "(node)",
    ),
]


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        stop, piece = start + rng.choice([0, 0, 1, 5, 999]), rng.choice(PIECES).encode()
        data = rng.choice(
            [
                data[:start] + piece + data[stop:],
                data[:start] + rng.randbytes(1) + data[start + 1 :],
                data[:start] + data[stop:],
                data.replace(rng.choice([b",", b"\n", b"1"]), piece),
                data.partition(b"\n")[2],
            ]
        )
    return data


def edge_samples():
    graph, samples = nx.cycle_graph("1234"), [EDGES.encode()] * 4 + [gzip.compress(EDGES.encode())]
    for write in (nx.write_graphml, nx.write_gml, nx.write_gexf, nx.write_pajek, nx.write_edgelist):
        write(graph, file := io.BytesIO())
        samples.append(file.getvalue())
    frame = pd.read_csv(io.StringIO(EDGES))
    frame.to_excel(file := io.BytesIO(), index=False)
    matrix = b"%%MatrixMarket matrix coordinate real general\n4 4 2\n1 2 0.5\n3 4 1\n"
    return [*samples, file.getvalue(), frame.to_parquet(), matrix, b"1 2\n2 3\n3 4\n"]


@pytest.mark.parametrize("part", ["edges", "nodes"])
def test_graphs(tmp_path, part):
    rng, samples = random.Random(part), edge_samples() if part == "edges" else [NODES.encode()]
    num_read = 0
    for _ in range(ROUNDS):
        contents = {"edges": EDGES, "nodes": NODES, part: mutated(rng.choice(samples), rng)}
        options = rng.choice([{}, {}, {"weight": "2", "timestamp": "3"}, {"drop_unknown_nodes": True}])
        with contextlib.suppress(fj.InputError):
            graph = read(tmp_path, sensitive=rng.choice(["gender", "1"]), **contents, **options)
            assert 0 <= graph.edges.min() <= graph.edges.max() < graph.num_nodes == len(graph.groups)
            num_read += 1
    assert 0 < num_read < ROUNDS


def test_lists(tmp_path):
    rng, num_read = random.Random(0), 0
    for _ in range(ROUNDS):
        (tmp_path / "lists").write_bytes(mutated(rng.choice(LISTS).encode(), rng))
        with contextlib.suppress(fj.InputError):
            table = long_lists(read_table(tmp_path / "lists", expect=["user", *LIST_NAMES]), fj.ReadOptions())
            assert {len(cells) for cells in table.cells.values()} == {len(table)}
            num_read += 1
    assert 0 < num_read < ROUNDS
