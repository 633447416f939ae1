"""Fitted trees as plain arrays: growing them, reading them and predicting with them."""
