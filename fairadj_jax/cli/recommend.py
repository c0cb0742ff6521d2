"""Write each node's best new links as source,rank,target,score, from a run folder alone.

  fairadj recommend --run=runs/mine --k=10 --out=top.csv
  fairadj recommend --run=runs/mine --sources=ann,bob --block=blocked.csv --min-share=0.3

A known edge, a blocked pair or the node itself is never offered.
"""

import itertools
import sys
from pathlib import Path

from absl import flags as absl_flags
from absl.flags import FlagValues

from fairadj_jax.cli.flags import refuse_arguments
from fairadj_jax.errors import InputError


def define(flags: FlagValues) -> None:
    absl_flags.DEFINE_string("run", None, "The run folder that `train` wrote.", flags)
    absl_flags.DEFINE_integer("k", 10, "The length of each list.", lower_bound=1, flag_values=flags)
    absl_flags.DEFINE_string("out", None, "The CSV file to write; else standard output.", flags)
    absl_flags.DEFINE_integer("split", 0, "Whose model to use.", lower_bound=0, flag_values=flags)
    absl_flags.DEFINE_list("sources", None, "The ids to recommend for; else every node.", flags)
    absl_flags.DEFINE_string("sources_file", None, "A table of such ids.", flags)
    absl_flags.DEFINE_string("block", None, "A table of pairs never to offer, in either direction.", flags)
    absl_flags.DEFINE_string(
        "min_share", None, "Each group's least share of every list: 0.3, or F=0.3,M=0.2.", flags
    )


def run(flags: FlagValues, arguments: list[str]) -> int:
    from fairadj_jax.io.ids import NodeIndex
    from fairadj_jax.io.mentions import read_listed_nodes, read_listed_pairs
    from fairadj_jax.io.tables.write import stream_csv, write_csv
    from fairadj_jax.links.serving import top_links
    from fairadj_jax.runs.folder import RunFolder

    refuse_arguments(arguments)
    if not flags.run:
        raise InputError("--run is needed: the folder that `fairadj train` wrote.")
    if flags.sources is not None and flags.sources_file:
        raise InputError("Pass --sources or --sources-file, not both.")
    folder = RunFolder(flags.run)
    fitted, graph = folder.scorer(flags.split), folder.graph()
    index = NodeIndex(graph.node_ids, f"the run {flags.run}")
    sources = blocked = None
    if flags.sources is not None:
        sources = index.require(flags.sources or [""])
    if flags.sources_file:
        sources = read_listed_nodes(flags.sources_file, index)
    if flags.block:
        _, blocked = read_listed_pairs(flags.block, index, "--block", drop_unknown=True)
    blocks = top_links(graph, fitted, flags.k, sources, blocked, flags.min_share)
    if flags.out:
        _refuse_overwriting_inputs(flags)
        write_csv(flags.out, blocks)
    else:
        stream_csv(sys.stdout.buffer, blocks)
        sys.stdout.buffer.flush()
    return 0


def _refuse_overwriting_inputs(flags: FlagValues) -> None:
    out, folder = Path(flags.out), Path(flags.run)
    if out.is_dir():
        raise InputError(f"--out={out} is a folder. Name a file, such as {out / 'top.csv'}.")
    named = map(Path, filter(None, (flags.block, flags.sources_file)))
    for path in itertools.chain(named, folder.glob("*.json"), folder.glob("*.npz"), folder.glob("split_*/*")):
        if path.resolve() == out.resolve():
            raise InputError(f"--out={out} would overwrite an input. Choose another name.")
