"""Puts a node's rows in the order of a feature, and divides them at a split."""
