"""Choices of one person by another: `Pick`, `argmin`, `argmax` and `source`."""
