"""A table of observations, read as the values of a model's variables and expressions."""
