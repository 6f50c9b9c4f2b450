NODES = {
    "Add": lambda run, x, y: run("add", x, y),
    "Tanh": lambda run, x: run("tanh", x),
    "Expm1": lambda run, x: run("expm1", x),
    "Log1p": lambda run, x: run("log1p", x),
    "LogCumSumExp": lambda run, x, axis=-1: run("logcumsumexp", x, axis=axis),
    "GlobalLpPool": lambda run, x, p=2: run(
        "vector_norm", x, axis=list(range(2, x.ndim)), keepdims=True, ord=p
    ),
    "MatMul": lambda run, x, y: run("matmul", x, y),
}
