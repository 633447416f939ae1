"""Plain ways to walk and to compare fitted trees."""

from math import isnan

from run import trees_of


def path_of(nodes, x):
    """The nodes that a row of coded values passes, in a tree of the form that the cases use."""
    path = [0]
    while "children" in (node := nodes[path[-1]]):
        branch = branch_of(node, x[node["feature"]])
        if branch is None:
            break
        path.append(node["children"][branch])
    return path


def branch_of(node, value):
    if isnan(value):
        return {"left": 0, "right": 1, "last": -1, "stops": None}[node["missing"]]
    if "threshold" in node:
        return int(value > node["threshold"])
    if "left_levels" in node:
        return int(value not in node["left_levels"])
    if "right_levels" in node:
        return int(value in node["right_levels"])
    n_levels = len(node["children"]) - (node["missing"] == "last")
    return int(value) if value in range(n_levels) else None


def contents(model):
    """Every number that a model's trees hold, as bytes."""
    return [
        array.tobytes()
        for tree in trees_of(model)
        for array in (tree.nodes, tree.stats, tree.value, tree.subsets)
    ]


def without(nodes, *fields):
    return [{name: node[name] for name in node if name not in fields} for node in nodes]


def by_path(nodes):
    """The nodes without their numbers, keyed by the branches that lead to them."""
    paths = {0: ()}
    for i, node in enumerate(nodes):
        paths |= {child: (*paths[i], b) for b, child in enumerate(node.get("children", []))}
    return {paths[i]: node for i, node in enumerate(without(nodes, "children"))}
