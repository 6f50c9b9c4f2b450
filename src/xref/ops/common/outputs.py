"""Reading and marking the outputs of a formula."""

import numpy as np

from xref.spec import Array, Output, Value, m


def value_of(output: Output) -> Value:
    assert isinstance(output.value, Value)
    return output.value


def open_in(output: Output) -> Array:
    return np.asarray(output.open)


def nonfinite_complex(x: Value) -> Array | bool:
    """Where a complex result is not finite, so that the order of the steps decides its parts."""
    return x.is_complex and ~m.isfinite(x)
