"""Why a failure of a golden is only a note. Each completes "a note, as ..."."""

from xref.base.backports import StrEnum


class Excuse(StrEnum):
    # The dtype.
    NOT_REQUIRED = "nothing says that it must support this dtype"
    NOT_IN_ITS_CSV = "its CSV does not have this dtype"
    ONLY_IN_PROMOTE_MODE = "only Promote mode passes it this dtype"
    DEVICE_RULES = "the device may have its own rules for this dtype"
    ALWAYS_PROMOTED = "its tolerance table has TTK promote this dtype first"
    NEVER_PROMOTED = "its tolerance table keeps TTK from promoting this dtype"
    # The case.
    EXTREME_FLOATS = "it takes numbers beyond the square root of float32's range"
    LARGE_INTEGERS = (
        "it takes integers beyond 2^24, and nothing says that it must support this dtype"
    )
    RARE_INPUTS = "a harness rarely passes such inputs"
    EMPTY_AXES = "libraries disagree on what an empty list of axes means"
    EMPTY_RESULT = "its axis is empty, and so is the result"
    SCALAR = "TTK passes a scalar with shape (1,)"
    INVALID = "the case is invalid"
    LARGE_CASE = "the case is large for a reference in Python"
    LARGE_ROW = "the row may be large"
    # What the golden does.
    SIGN_OF_ZERO = "TTK's tolerances take the two zeros for equal"
    SATURATES = "it copies the device, which saturates"
    HF32 = "it copies the device, which multiplies in HF32"
    ON_PURPOSE = "it refuses on purpose"
    DEVICE_LIMIT = "it refuses on purpose, and the device may have the same limit"
    IN_PLACE = "the operator works in place"
    WITHIN_BOUND = "every answer is within the bound"
    NO_SWITCHER = "the fault lies with a script that switches, and none lies beside it"
    SLOW_TO_LOAD = "loading may simply need more"
