"""Needs a package that is not installed, which is not the script's fault."""

import vendor_math_library


def cos(x):
    return vendor_math_library.cos(x)
