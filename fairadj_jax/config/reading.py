"""Settings that say how to read the user's own files."""

from fairadj_jax.config.setting import Setting

# A run folder knows its inputs by their hashes, so moving a file does not change a run.
READING_SETTINGS = {
    "data.edges": Setting(str, None, "The edge list.", shapes_results=False),
    "data.nodes": Setting(str, None, "The node table.", shapes_results=False),
    "data.sensitive": Setting(tuple, None, "The column that holds each node's group; several are crossed."),
    "data.bins": Setting(tuple, None, "Cut points for a numeric sensitive column: `30,50` or `age:30`."),
    "data.unknown_groups": Setting(tuple, None, "Codes that mean an unknown group, as an empty cell does."),
    "data.features": Setting(tuple, None, "The feature columns; `none` learns a vector per node instead."),
    "data.exclude": Setting(tuple, None, "Columns to leave out of the features, such as the sensitive one."),
    "data.categorical": Setting(tuple, None, "Columns whose numbers are codes, such as a postcode."),
    "data.node_id": Setting(str, None, "The node table's id column; `none` numbers the rows from 0."),
    "data.source": Setting(str, None, "The edge list's column of first ends."),
    "data.target": Setting(str, None, "The edge list's column of second ends."),
    "data.weight": Setting(str, None, "The column of edge weights, which set the initial adjacency."),
    "data.timestamp": Setting(str, None, "The column of edge times; the latest edges are then held out."),
    "data.drop_unknown_nodes": Setting(bool, False, "Drop the edges that name a node not in the node table."),
}
