"""Choosing and judging models: held-out rows, grid search, pruning and permutation importance."""

from sapwood._tuning.importances import oob_importances
from sapwood._tuning.pruning import prune, prune_cv
from sapwood._tuning.search import GridSearchCV
from sapwood._tuning.splitting import train_test_split

__all__ = ["GridSearchCV", "oob_importances", "prune", "prune_cv", "train_test_split"]
