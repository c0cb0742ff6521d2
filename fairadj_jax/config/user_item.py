"""The `data.*` settings that only users and items have. The other reading settings apply to them too."""

from fairadj_jax.config.setting import Setting

USER_ITEM_FILES = {
    "data.interactions": Setting(
        str, None, "A table of users and the items they chose.", shapes_results=False
    ),
    "data.users": Setting(str, None, "The users' table, if they have fields.", shapes_results=False),
    "data.items": Setting(str, None, "The items' table, if they have fields.", shapes_results=False),
}
USER_ITEM_OPTIONS = {
    "data.item_sensitive": Setting(tuple, None, "The items' group column; else they are head and tail."),
    "data.item_bins": Setting(tuple, None, "Cut points for a numeric `item_sensitive` column."),
    "data.item_id": Setting(str, None, "The id column of the items' table."),
    "data.min_rating": Setting(float, None, "The least rating that makes a link."),
    "data.rating": Setting(str, None, "The column of ratings, if it is not called so."),
}
USER_ITEM_SETTINGS = USER_ITEM_FILES | USER_ITEM_OPTIONS
