"""Settings that say how to read the user's own files."""

from fairadj_jax.config.setting import Setting

# A run folder knows its inputs by their hashes, so moving a file does not change a run.
READING_SETTINGS = {
    "data.edges": Setting(str, None, "The edge list.", shapes_results=False),
    "data.nodes": Setting(str, None, "The node table.", shapes_results=False),
    "data.sensitive": Setting(str, None, "The column that holds each node's group."),
    "data.features": Setting(tuple, None, "The feature columns; `none` learns a vector per node instead."),
}
