"""Measures of utility and bias, in NumPy alone so that an audit starts at once."""
