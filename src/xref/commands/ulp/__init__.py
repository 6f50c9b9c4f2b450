"""The error of a unary operator over every input of a dtype."""
