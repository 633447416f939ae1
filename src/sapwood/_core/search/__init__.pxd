"""Finds each feature's best split, and the best of those."""
