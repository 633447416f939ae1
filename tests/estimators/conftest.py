import numpy as np
import pytest

import sapwood

TREES = ["DecisionTree", "ExtraTree"]
FORESTS = ["RandomForest", "ExtraTrees"]


def named(families):
    return [family + task for family in families for task in ("Classifier", "Regressor")]


@pytest.fixture(params=named(FORESTS))
def forest(request):
    """A small, seeded, unfitted forest of each kind."""
    return getattr(sapwood, request.param)(n_estimators=6, bootstrap=True, random_state=0)


@pytest.fixture(params=named(TREES + FORESTS))
def cart(request):
    """Each estimator that has a namesake in scikit-learn."""
    return small(request.param)


@pytest.fixture(params=[*named(TREES + FORESTS), "ID3Classifier"])
def model(request):
    return small(request.param)


def small(name):
    model = getattr(sapwood, name)()
    wanted = {"n_estimators": 6, "random_state": 0}
    return model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params()})


@pytest.fixture
def table():
    """Features that float32 holds exactly, and three classes that are partly noise."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (200, 4)).astype(float)
    return X, (X[:, 0] // 10 + rng.integers(0, 2, 200)).astype(int) % 3


@pytest.fixture
def grid():
    return np.random.default_rng(1).integers(0, 80, (300, 4)) / 2
