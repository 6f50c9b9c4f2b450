"""Operators that look like one of the catalogue's, and why they are not taken for it."""

_RANDOM = "its values come from the device's random generator"

UNCERTAIN = {
    "drop_out_v3": _RANDOM,
    "histogram_v2": "which bin a value on an edge falls in depends on the device's rounding",
    "random_standard_normal_v2": _RANDOM,
    "reduce_std_v2_update": "it takes the mean as an input, and two attributes for one correction",
    "sim_thread_exponential": _RANDOM,
    "stateless_drop_out_gen_mask": _RANDOM,
    "stateless_randperm": _RANDOM,
    "trans_data": "it converts to and from Ascend's tiled layouts",
}
