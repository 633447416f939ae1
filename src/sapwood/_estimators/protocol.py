"""scikit-learn's estimator protocol. It is imported only by the methods that serve it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Self


class NotFittedError(ValueError, AttributeError):
    """The model was used before `fit`. It is also scikit-learn's error, once that is loaded."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


def not_fitted(model: object) -> NotFittedError:
    return _not_fitted(f"This {type(model).__name__} is not fitted yet: call fit(X, y) first.")


def _not_fitted(message: str) -> NotFittedError:
    # Whoever catches scikit-learn's error has imported it.
    theirs = sys.modules.get("sklearn.exceptions")
    return (_joined_with(theirs.NotFittedError) if theirs else NotFittedError)(message)


@cache
def _joined_with(theirs: type) -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, theirs), {})


if TYPE_CHECKING:
    learned = property
else:

    class learned(property):
        """A fitted attribute, which programs may assign. The value stands until the next fit.

        A setter builds the value into the fitted model, and returns whether it could.
        """

        def __get__(self, model, owner=None):
            if model is None:
                return self
            assigned, name = vars(model), self.fget.__name__
            return assigned[name] if name in assigned else self.fget(model)

        def __set__(self, model, value):
            if not (self.fset and model._is_fitted and self.fset(model, value)):
                vars(model)[self.fget.__name__] = value

        def __delete__(self, model):
            vars(model).pop(self.fget.__name__, None)


@cache
def _defaults(method: Callable[..., Any]) -> dict[str, Any]:
    """A method's named parameters, sorted, with their defaults."""
    from inspect import signature

    parameters = list(signature(method).parameters.values())[1:]
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return {p.name: p.default for p in sorted(named, key=lambda p: p.name)}


class Parameterized:
    """An object that keeps each argument of its constructor, untouched, under the same name."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`."""
        del arguments["self"]
        vars(self).update(arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, also an inner estimator's, as `outer__inner`."""
        params = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": v for key, v in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters for the next `fit`, and return the estimator."""
        known = _defaults(type(self).__init__)
        for key in params:
            name, _, inner = key.partition("__")
            owner = params.get(name, getattr(self, name, None))
            if name not in known or (inner and not hasattr(owner, "set_params")):
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}; "
                    f"choose from {', '.join(known)}."
                )
        # An inner estimator is replaced before its own parameters are set.
        for key in sorted(params, key=len):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def _twin(self, **changes: Any) -> Self:
        """An unfitted estimator with the same parameters, but for `changes`."""
        return type(self)(**self.get_params(deep=False)).set_params(**changes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle takes its default.
        vars(self).update(_defaults(type(self).__init__) | state)

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def get_metadata_routing(self) -> Any:
        """What `fit` and `score` want scikit-learn's meta-estimators to pass on to them."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        # scikit-learn's clone copies the attribute of this name.
        if "_metadata_request" in vars(self):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in "fit", "score":
            for name in _defaults(getattr(type(self), method)).keys() - {"X", "y", "check_input"}:
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Have scikit-learn route metadata to `fit`: `sample_weight=True`, False or an alias."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Have scikit-learn route metadata to `score`: `sample_weight=True`, False or an alias."""
        return self._request("score", requests)

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("First call sklearn.set_config(enable_metadata_routing=True).")
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in getattr(request, method).requests:
                raise TypeError(f"{method} takes no metadata called {name!r}.")
            if alias is not UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self


def sklearn_tags(estimator_type: str, several_outputs: bool) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

    classifies = estimator_type == "classifier"
    return Tags(
        estimator_type=estimator_type,
        target_tags=TargetTags(required=True, multi_output=several_outputs),
        classifier_tags=ClassifierTags(multi_label=several_outputs) if classifies else None,
        regressor_tags=None if classifies else RegressorTags(),
        input_tags=InputTags(sparse=True, allow_nan=True),
    )
