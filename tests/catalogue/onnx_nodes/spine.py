NODES = {
    "Add": lambda run, x, y: run("add", x, y),
    "Tanh": lambda run, x: run("tanh", x),
    "MatMul": lambda run, x, y: run("matmul", x, y),
}
