"""TensorFlow's routes: one module for each family of operators."""
