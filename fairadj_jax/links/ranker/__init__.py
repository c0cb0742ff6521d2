"""The ranker: a source's candidates are described by pair features, which a small network scores.

Only `training` imports JAX.
"""
