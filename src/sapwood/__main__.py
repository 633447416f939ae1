"""`python -m sapwood`: a walk through the library on California housing."""

from time import perf_counter
from typing import Any

import sapwood


def main() -> None:
    housing = sapwood.datasets.load_california_housing()
    names = housing.feature_names
    X, X_test, y, y_test = sapwood.train_test_split(
        housing.data, housing.target, test_size=0.1, random_state=42
    )
    print(f"sapwood {sapwood.__version__} on California housing, with one thread")
    print(f"{len(y):,} districts to learn from, {len(y_test):,} held out for the scores\n")

    small = sapwood.DecisionTreeRegressor(max_depth=2)
    tree = sapwood.DecisionTreeRegressor()
    forest = sapwood.RandomForestRegressor(min_samples_split=3, random_state=0)
    grid = {"min_samples_split": [3, 6, 9], "n_estimators": [10, 50, 100]}
    search = sapwood.GridSearchCV(sapwood.RandomForestRegressor(random_state=0), grid, cv=5)
    models: dict[str, Any] = {
        "A tree of depth 2": small,
        "A full tree": tree,
        "A forest of 100 trees": forest,
        "A grid search, 9 forests x 5 folds": search,
    }

    print(f"{'':36}{'R2':>6}{'fit':>11}")
    for label, model in models.items():
        start = perf_counter()
        model.fit(X, y)
        seconds = perf_counter() - start
        print(f"{label:36}{model.score(X_test, y_test):6.3f}{seconds:9.3f} s", flush=True)

    print(f"\nThe search chose {search.best_params_},")
    print(f"whose mean R2 in the folds was {search.best_score_:.3f}.")

    print("\nThe tree of depth 2, predicting house values in $100,000:")
    print(sapwood.export_text(small, feature_names=names))

    print("The forest's feature importances:")
    for importance, name in sorted(zip(forest.feature_importances_, names, strict=True))[::-1]:
        print(f"  {name:12}{importance:.3f} {'#' * round(50 * importance)}")


if __name__ == "__main__":
    main()
