"""Kernels for methods: regressions, particles' weights and sums of outcomes."""
