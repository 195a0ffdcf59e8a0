"""The log likelihood of each equation on its rows, as a function of the coefficients."""
