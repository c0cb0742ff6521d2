"""FairAdj beside VGAE on a generated graph with planted homophily. Needs no download.

fairadj train --config=demo
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "demo"
    config.baseline = "vgae"
    return config
