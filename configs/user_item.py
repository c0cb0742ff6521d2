"""The ranker on your own users and items.

    fairadj train --config=user_item --config.data.interactions=i.csv --config.data.users=u.csv \\
        --config.data.items=f.csv --config.data.sensitive=gender --config.data.item_sensitive=maker
"""

from ml_collections import ConfigDict

from fairadj_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "ranker"
    return config
