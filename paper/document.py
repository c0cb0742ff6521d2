"""Fill results.md.jinja. Every measurement in the page comes from the runs or from the authors' files."""

import os
import platform
import re
from pathlib import Path

import jinja2

from fairadj_jax.io import files
from paper import parts, tables
from paper.figures import write_figures
from paper.results import GRAPH_NAMES, Results


def write_results(workdir: Path, docs: Path) -> None:
    results = Results(workdir)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = environment.get_template("results.md.jinja").render(
        results=results,
        tables=tables,
        parts=parts,
        names=GRAPH_NAMES,
        figures=write_figures(results, docs / "figures"),
        hardware=_hardware(results),
    )
    files.write_text(docs / "results.md", text)


def _hardware(results: Results) -> str:
    records = [
        entry.run.record() for study in results.studies.values() for entry in study.entries if entry.run
    ]
    devices = sorted({record["device"] for record in records})
    versions = sorted({record["versions"]["jax"] for record in records})
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text() if cpu_info.exists() else "")
    processor = model[1] if model else platform.machine()
    accelerators = "no GPU" if all("cpu" in device for device in devices) else ", ".join(devices)
    return f"{os.cpu_count()} cores ({processor}), {accelerators}, JAX {' and '.join(versions)}"
