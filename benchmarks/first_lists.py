"""From Reed98's two CSV files to everyone's lists: `train --config=recommender`, then `recommend`.

    python -m benchmarks.first_lists [--beside FOLDER]

Each try has an empty compilation cache. FOLDER is a checkout of another version, to take turns with.
"""

import argparse
import compileall
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

import fairadj_jax
from benchmarks.measure import whole_process
from fairadj_jax.datasets.schools import PROFILE_FIELDS, read_school
from fairadj_jax.io.tables import write_csv


def write_files(folder: Path) -> None:
    graph = fairadj_jax.load_dataset("reed98_full")
    rows, profiles = graph.node_ids.astype(int), read_school("reed98", None).profiles
    columns = {
        name: np.where(codes, np.char.add(name, codes.astype(str)), "") for name, codes in profiles.items()
    }
    write_csv(folder / "nodes.csv", {"id": rows, **{name: columns[name][rows] for name in PROFILE_FIELDS}})
    write_csv(folder / "edges.csv", dict(zip(("source", "target"), rows[graph.edges.T], strict=True)))


def seconds(checkout: Path, files: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"PYTHONPATH": str(checkout), "JAX_COMPILATION_CACHE_DIR": f"{scratch}/compiled"}
        data = [f"--config.data.{name}={files / name}.csv" for name in ("edges", "nodes")]
        train = (
            "train",
            f"--config={checkout}/configs/recommender.py",
            *data,
            "--config.data.sensitive=gender",
        )
        commands = (
            (*train, f"--workdir={scratch}/run"),
            ("recommend", f"--run={scratch}/run", f"--out={scratch}/top.csv"),
        )
        return sum(
            whole_process(sys.executable, "-P", "-m", "fairadj_jax", *command, environment=environment)[0]
            for command in commands
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--beside", type=Path, nargs="*", default=[])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    checkouts = [Path(__file__).parent.parent, *(path.resolve() for path in arguments.beside)]
    for checkout in checkouts:
        compileall.compile_dir(checkout / "fairadj_jax", quiet=1)  # As installing does.
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch))
        times = [
            [seconds(checkout, Path(scratch)) for checkout in checkouts] for _ in range(arguments.repeats)
        ]
    for checkout, own in zip(checkouts, zip(*times, strict=True), strict=True):
        print(f"{checkout}: {statistics.median(own):.1f} s")


if __name__ == "__main__":
    main()
