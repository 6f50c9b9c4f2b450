"""Products, solvers, factorisations and Fourier transforms."""
