"""Elementwise kernels: arithmetic, special functions, noise and quantiles."""
