"""FairAdj+ on your own graph.

    fairadj train --config=custom --config.data.edges=e.csv --config.data.nodes=n.csv \\
        --config.data.sensitive=gender
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "fairadj_plus"
    return config
