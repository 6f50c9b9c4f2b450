"""What to do about each kind of finding, and the refusals that their message alone explains."""

import re

from xref.records.kinds import Kind, advice_on

_TELLING_MESSAGES = {
    Kind.DTYPE_INTEROP: (
        r"can't convert np.ndarray of type|unsupported ScalarType",
        "torch and NumPy cannot exchange this dtype directly.",
    ),
    Kind.SCALAR_CONVERSION: (
        r"only (0-dimensional|integer scalar) arrays can be converted",
        "It takes an array of shape (1,) for a Python number, which NumPy refuses.",
    ),
}


def advice_for(kind: str, op: str | None) -> str:
    if (advice := advice_on(kind)) or op is None:
        return advice or "Run the golden on this case, and mend the line that fails."
    return (
        f"Compare it with the definition, `xref ops {op}`; `xref golden {op}` gives right values."
    )


def told_by(message: str) -> tuple[str, str] | None:
    """The kind of a refusal and its sentence, where the error's own words settle it."""
    for kind, (pattern, cause) in _TELLING_MESSAGES.items():
        if re.search(pattern, message):
            return kind, cause
    return None
