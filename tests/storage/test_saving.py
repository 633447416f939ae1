"""What `save` does to the disk."""

import os
import stat
import subprocess
import sys

import pytest

import sapwood

posix_only = pytest.mark.skipif(os.name != "posix", reason="POSIX only")


@pytest.fixture
def model():
    return sapwood.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])


@pytest.mark.parametrize("name", ["model", "模型.v2", "m" * 255])
def test_just_the_given_path_is_written(model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    sapwood.save(model, name)
    assert os.listdir() == [name]
    assert sapwood.load(name).predict([[1]]) == ["b"]


def test_a_loaded_model_saves_to_the_same_bytes(model, tmp_path):
    sapwood.save(model, tmp_path / "first")
    sapwood.save(sapwood.load(tmp_path / "first"), tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("error", [OSError("the disk is full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_alone(model, tmp_path, monkeypatch, error):
    def fail(descriptor):
        raise error

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        sapwood.save(model, tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_killed_save_leaves_the_old_file_whole(tmp_path):
    script = """
import os, sys, numpy, sapwood
numpy.lib.format.write_array_header_1_0 = lambda *_: os._exit(9)
sapwood.save(sapwood.DecisionTreeRegressor().fit([[0], [1]], [0, 1]), sys.argv[1])
"""
    (tmp_path / "model").write_text("old")
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == 9
    assert (tmp_path / "model").read_text() == "old"


@posix_only
def test_links_and_permissions_stay(model, tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    sapwood.save(model, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600
    assert sapwood.load(tmp_path / "private").predict([[1]]) == ["b"]


@posix_only
def test_only_regular_files_are_replaced(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(ValueError, match="regular file"):
            sapwood.save(model, path)
    assert (tmp_path / "pipe").is_fifo()


def test_mistaken_arguments_are_named(model, tmp_path):
    class Subclass(sapwood.DecisionTreeClassifier):
        pass

    path = tmp_path / "model"
    search = sapwood.GridSearchCV(model, {"max_depth": [1]})
    for arguments, message in [
        ((path, model), "model must be"),
        ((Subclass().fit([[0]], [0]), path), "Subclass.*pickle"),
        ((model, 3), "path must be"),
        ((sapwood.RandomForestRegressor(), path), "not fitted"),
        ((search, path), "not fitted"),
        ((model._twin().fit([[0]], [0]).set_params(ccp_alpha=-1), path), "ccp_alpha must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            sapwood.save(*arguments)
    with pytest.raises(FileNotFoundError):
        sapwood.save(model, path / "inner")
    with pytest.raises(FileNotFoundError):
        sapwood.load(path)
    assert not list(tmp_path.iterdir())
