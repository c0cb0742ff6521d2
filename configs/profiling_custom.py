"""Your own users, and what they click.

fairadj train --config=profiling_custom --config.data.users=users.csv --config.data.label=gender \\
    --config.data.sensitive=age_group --config.data.interactions=clicks.csv --config.data.items=items.csv
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    return default_config("profiling")
