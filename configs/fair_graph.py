"""Edge weights for your own graph, on which a plain walk's top ten are within the limits that you set.

    fairadj train --config=fair_graph --config.data.edges=e.csv --config.data.nodes=n.csv \\
        --config.data.sensitive=gender --config.lists.limits=hit_gap=0.2,exposure_gap=0.1 --workdir=runs/fair
    fairadj export --run=runs/fair --out=weights.csv
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "fair_graph"
    return config
