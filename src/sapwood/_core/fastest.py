"""The builds of the splitter and the predictor that suit this processor best."""

from importlib import import_module
from typing import TYPE_CHECKING

from sapwood._core._cpu import runnable_builds

if TYPE_CHECKING:
    from sapwood._core._predictor import Predictor
    from sapwood._core._splitter import ExactSplitter
else:
    _BUILD = runnable_builds()[-1]
    Predictor = import_module(f"sapwood._core._predictor{_BUILD}").Predictor
    ExactSplitter = import_module(f"sapwood._core._splitter{_BUILD}").ExactSplitter

__all__ = ["ExactSplitter", "Predictor"]
