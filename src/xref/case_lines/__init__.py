"""Case lines: calls of Paddle's functions, one to a line, as PaddleAPITest records them."""
