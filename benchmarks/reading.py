"""Time and peak memory of reading a graph from two CSV files, and of refusing a file that is too large.

    python -m benchmarks.reading [--edges 10000000]

Each reading has a process of its own. The time leaves out imports; the memory includes them.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import in_new_process, peak_gigabytes
from fairadj_jax import InputError, read_graph
from fairadj_jax.io.tables import write_csv
from fairadj_jax.io.tables.sources import LIMITS

EDGES_PER_NODE = 10


def write_graph(folder: Path, num_edges: int) -> None:
    """Random edges between shuffled text ids, so that no step profits from their order."""
    rng = np.random.default_rng(0)
    size = num_edges // EDGES_PER_NODE
    ids = np.array([f"user{number:07d}" for number in rng.permutation(size)], object)
    columns = {"gender": rng.choice(["F", "M"], size), "age": rng.integers(18, 90, size)}
    write_csv(folder / "nodes.csv", {"id": ids, **columns, "city": rng.choice(list("ABCDEFGH"), size)})
    blocks = (ids[rng.integers(size, size=(2, size))] for _ in range(EDGES_PER_NODE))
    write_csv(folder / "edges.csv", ({"source": source, "target": target} for source, target in blocks))


def write_too_many_rows(folder: Path) -> None:
    (folder / "edges.csv").write_bytes(b"1,2\n" * (LIMITS["rows"] + 1))


def write_too_many_bytes(folder: Path) -> None:
    with (folder / "edges.csv").open("r+b") as file:
        file.truncate(LIMITS["bytes"] + 1)


def measure(folder: Path) -> tuple[float, float, str]:
    """Seconds, peak gigabytes, and what came of the reading."""
    import pandas  # noqa: F401 (Arrow would import it on the clock.)

    started = time.perf_counter()
    try:
        outcome = repr(read_graph(folder / "edges.csv", folder / "nodes.csv", "gender"))
    except InputError as error:
        outcome = f"refused: {error}"
    seconds = time.perf_counter() - started
    return seconds, peak_gigabytes(), outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    num_edges = parser.parse_args().edges
    with tempfile.TemporaryDirectory() as scratch:

        def case(label: str, write: Callable[..., None], *arguments: int) -> float:
            in_new_process(write, Path(scratch), *arguments)
            seconds, gigabytes, outcome = in_new_process(measure, Path(scratch))
            print(f"{label:<18}{seconds:6.2f} s{gigabytes:6.2f} GB  {outcome}", flush=True)
            return seconds

        small, large = (case(f"{size:,} edges", write_graph, size) for size in (num_edges // 10, num_edges))
        print(f"Ten times the edges take {large / small:.1f} times as long.")
        case("too many rows", write_too_many_rows)
        case("too many bytes", write_too_many_bytes)


if __name__ == "__main__":
    main()
