"""Variables that move between states, by conditions, hazards and dwell times."""
