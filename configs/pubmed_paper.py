"""Pubmed by topic, misaligned as in Table 6 of the FairAdj paper.

fairadj train --config=pubmed_paper --config.num_splits=20
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.name = "pubmed_paper"
    config.fair.tuned.edges = 150.0  # Tuned with data.features=none.
    return config
