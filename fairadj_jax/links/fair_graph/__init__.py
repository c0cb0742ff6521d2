"""A fair graph: edge weights on which a plain recommender's lists follow those of a limited ranker."""
