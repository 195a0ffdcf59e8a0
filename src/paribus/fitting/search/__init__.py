"""Finding the highest maximum of a likelihood, or the reason why there is none."""
