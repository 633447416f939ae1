"""Write the reference's trees into the cases: `python tests/engine/write_cases.py`."""

import json
import re
import sys
from pathlib import Path

import reference

sys.path.insert(0, str(Path(__file__).parents[1] / "cases"))
import run


def layout(case):
    """JSON with one row of X, or one node, on each line."""

    def lines(texts, indent):
        return "[\n" + ",\n".join(f"{indent}  {text}" for text in texts) + f"\n{indent}]"

    fields = {name: json.dumps(value) for name, value in case.items()}
    fields["X"] = lines(map(json.dumps, case["X"]), "  ")
    fields["trees"] = lines((lines(map(json.dumps, tree), "    ") for tree in case["trees"]), "  ")
    text = "{\n" + ",\n".join(f'  "{name}": {field}' for name, field in fields.items()) + "\n}\n"
    return re.sub(r"(-?)Infinity", r'"\1inf"', text).replace("NaN", '"nan"')


if __name__ == "__main__":
    for path in run.FILES:
        case = run.read(path)
        path.write_text(layout(case | {"trees": reference.grow(case)}), encoding="utf-8")
