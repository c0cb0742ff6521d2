"""Top-ten lists on your own graph, by the ranker, within any limits that you set.

    fairadj train --config=recommender --config.data.edges=e.csv --config.data.nodes=n.csv \\
        --config.data.sensitive=gender --config.lists.limits=hit_gap=0.2,exposure_gap=0.1
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "ranker"
    return config
