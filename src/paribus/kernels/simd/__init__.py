"""Machine and vector instructions that Numba has no word for."""
