from typing import Any


def assigned(x: Any, subscript: Any, values: Any) -> Any:
    result = x.copy()
    result[subscript] = values
    return result
