"""Your own users, and what they click. Try method=gcn first.

fairadj train --config=profiling_custom --config.data.users=users.csv --config.data.label=gender \\
    --config.data.sensitive=age_group --config.data.interactions=clicks.csv --config.data.items=items.csv \\
    --config.data.features=all --config.method=gcn
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    return default_config("profiling")
