from typing import Any

from xref.adapter import Bindings, composite


def numpy_style(xp: Any) -> Bindings:
    def consecutive(x: Any) -> Any:
        flat = x.reshape(-1)
        starts = xp.concatenate([xp.ones(min(flat.size, 1), bool), flat[1:] != flat[:-1]])
        runs = xp.cumsum(starts) - 1
        return flat[starts], runs.reshape(x.shape), xp.bincount(runs)

    return {
        "unique_values": lambda x: xp.unique_values(x),
        "unique_counts": lambda x: xp.unique_counts(x),
        "unique_inverse": lambda x: xp.unique_inverse(x),
        "unique_all": lambda x: xp.unique_all(x),
        "unique_consecutive": composite(consecutive),
    }
