"""The built-in data sets, and their download cache."""
