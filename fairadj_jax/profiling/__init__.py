"""Classifiers of users, and the two ways to debias them."""
