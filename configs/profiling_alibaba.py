"""Alibaba's adverts: gender from clicks, audited by age. The study's rates, not run on the full set.

fairadj train --config=profiling_alibaba --config.data.folder=RAW_FILES --config.num_splits=10
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config("profiling")
    config.data.name = "alibaba"
    config.data.label = "final_gender_code"
    config.data.positive = "1"  # As the study's preprocessing has it.
    config.data.sensitive = ("age_level",)
    config.data.bins = ("4",)
    config.catgcn.update(learning_rate=0.1, dropout=0.1, probe=1.0, balance=0.7)
    config.rhgn.update(learning_rate=0.1, hidden=32, clip=2.0)
    return config
