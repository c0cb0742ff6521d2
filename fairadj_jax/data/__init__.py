"""Graphs and tables: reading, downloading, generating and splitting them. No JAX."""
