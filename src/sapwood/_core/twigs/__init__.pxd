"""Measures and searches twigs: nodes so small that each takes one lane of a vector."""
