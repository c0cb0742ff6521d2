"""Write the edge weights that a run learned as source,target,weight, for a recommender of your own.

  fairadj export --run=runs/fair --out=weights.csv

There is a row for each direction of each training link, and a source's weights sum to 1. It takes runs of
fair_graph, fairadj and fairadj_plus. The last two also weigh each node's link to itself.
"""

from absl.flags import FlagValues

from fairadj_jax.cli.flags import refuse_arguments
from fairadj_jax.cli.served import define_run, open_run, write_rows


def define(flags: FlagValues) -> None:
    define_run(flags, changes=("new_nodes", "new_edges"))


def run(flags: FlagValues, arguments: list[str]) -> int:
    refuse_arguments(arguments)
    write_rows(flags, [open_run(flags, []).weight_columns()])
    return 0
