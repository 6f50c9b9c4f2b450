from xref.adapter import composite

# Only whole constants: a Python float would widen bfloat16 in NumPy.
COMPOSITES = {
    "tanh_grad": composite(lambda y, dy: dy * (1 - y * y)),
    "sigmoid_grad": composite(lambda y, dy: dy * y * (1 - y)),
    "sqrt_grad": composite(lambda y, dy: dy / 2 / y),
    "rsqrt_grad": composite(lambda y, dy: -dy / 2 * y * y * y),
    "reciprocal_grad": composite(lambda y, dy: -dy * y * y),
}
