"""The model file, which docs/model-format.md defines."""

from sapwood._storage.model_file import load, save

__all__ = ["load", "save"]
