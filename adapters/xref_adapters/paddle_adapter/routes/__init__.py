"""Paddle's routes: one module for each group of operator families."""
