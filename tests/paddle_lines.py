"""Case lines whose meaning is Paddle's own, each with the case that it is.

`F.` stands for `nn.functional.`, `T[2,3]` for a float32 tensor, and `I`, `B` for int64 and bool.
"""

import re
from pathlib import Path

_DTYPES = {"T": "float32", "I": "int64", "B": "bool"}


def line(short):
    spelled = re.sub(r"\b([TIB])(\[[\d,]*\])", lambda m: f'Tensor({m[2]},"{_DTYPES[m[1]]}")', short)
    return "paddle." + re.sub(r"^F\.", "nn.functional.", spelled).replace("'", '"')


# The line, its operator, and the shape of its first output: - for a scalar, and * if values decide.
_ROWS = (Path(__file__).parent / "data" / "paddle_lines.tsv").read_text().splitlines()
LINES = [(line(short), op, shape) for short, op, shape in (row.split("\t") for row in _ROWS)]
