"""Run what is missing of the paper's experiments, then write docs/results.md and its figures."""

import argparse
import sys
from pathlib import Path

from fairadj_jax.errors import InputError
from fairadj_jax.runs.grid import plan_sweep
from fairadj_jax.runs.sweep import run_sweep
from paper import document, protocols
from paper.parts import PARTS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m paper", description=__doc__)
    steps = [*PARTS, "write", *protocols.PARTS, "write_protocols"]
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"{', '.join(steps)}; by default all")
    parser.add_argument("--presets", type=lambda text: text.split(","), help="only these, as in cora,unc28")
    parser.add_argument("--workdir", type=Path, default=Path("runs/paper"), help="the sweep's folder")
    parser.add_argument("--methods", type=lambda text: text.split(","), help="only these, as in vgae,ranker")
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="where results.md and figures/ go")
    options = parser.parse_args()
    for step in set(options.steps).difference(steps):
        parser.error(f"{step} is not one of {', '.join(steps)}")
    try:
        for step in options.steps or steps:
            _run(step, options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _run(step: str, options: argparse.Namespace) -> None:
    workdir = options.workdir if step in (*PARTS, "write") else options.workdir / "protocols"
    if step == "write":
        document.write_results(workdir, options.docs)
    elif step == "write_protocols":
        document.write_protocols(workdir, options.docs)
    else:
        grids = [
            {**grid, "method": [name for name in grid["method"] if name in (options.methods or [name])]}
            for grid in (PARTS | protocols.PARTS)[step]
            if not options.presets or grid["preset"][0] in options.presets
        ]
        run_sweep(plan_sweep(None, {}, grids), workdir, announce=lambda line: print(line, file=sys.stderr))


if __name__ == "__main__":
    sys.exit(main())
