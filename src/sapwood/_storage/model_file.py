"""Saving a model to a file, and loading it again."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from sapwood._estimators import not_fitted
from sapwood._model.damage import UnreadableModelError, checking, require
from sapwood._model.packing import FORMAT_VERSION, check_version
from sapwood._storage.archive import ArchiveReader, write_archive
from sapwood._storage.document import Decoder, Encoder, is_model

FORMAT = "sapwood"


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ValueError(f"path must be a str or a Path, not a {type(path).__name__}.")
    return Path(os.fsdecode(path))


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that `load` reads, in this release and later ones.

    The file holds data and no code. A parameter that is code, such as a callable `oob_score` or a
    search's splitter object, is saved by name alone: the loaded model predicts as before, and
    asks for that parameter again before it refits.

    Parameters
    ----------
    model : a fitted tree, forest or `GridSearchCV` of sapwood's.
    path : where to write; no suffix is added. A file that is there is replaced only once the new
        one is complete.
    """
    if not is_model(model):
        raise ValueError(
            f"model must be one of sapwood's own estimators, not a {type(model).__name__}. "
            "Keep pipelines, subclasses and other objects with pickle."
        )
    if not model.__sklearn_is_fitted__():
        raise not_fitted(model)
    encoder = Encoder()
    document = {"format": FORMAT, "version": FORMAT_VERSION, **encoder.model(model)}
    write_archive(_as_path(path), document, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the model that `save` wrote, with its parameters, names, levels and statistics.

    Nothing in the file is unpickled or run, and every index and size in it is checked, so it may
    come from a stranger. A file that is cut short, altered, foreign or from a newer release raises
    a ValueError.
    """
    file_path = _as_path(path)
    with file_path.open("rb") as file, checking():
        try:
            archive = ArchiveReader(file)
            document = archive.document()
            require(document["format"] == FORMAT, "another format")
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise UnreadableModelError(
                f"{str(file_path)!r} is not a file that sapwood.save wrote, or it is truncated "
                "or damaged."
            ) from error
        check_version(document["version"])
        model = Decoder(archive.array).model(document)
        require(model.__sklearn_is_fitted__(), "it is not fitted")
    return model
