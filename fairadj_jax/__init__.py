"""Measure and reduce group bias in predictions on graphs."""

__version__ = "0.1.0"
