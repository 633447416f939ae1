"""The largest problems that sapwood takes. Callers check them before they allocate."""

MAX_ROWS = 2**31 - 2**10 - 1  # row numbers are int32, with room for a vector's overshoot
MAX_COLUMNS = 2**28 - 1  # a node keeps its column in 28 bits
MAX_NODES = 2**31 - 1  # in one tree: a node names its child by an int32
MAX_CLASSES = 2**24  # over all outputs together
MAX_LEVELS = 2**24  # in one column
MAX_TARGET = 1e150  # in magnitude, so that squares stay finite
MAX_WEIGHT = 1e290  # of one row, so that sums stay finite
MAX_DENSIFIED_CELLS = 2**27  # in a sparse matrix with categorical columns, which is made dense


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a `count` above `limit`. `what` names the things counted, such as "rows in X"."""
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, but at most {limit:,} are supported.")
