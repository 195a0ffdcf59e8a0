"""The partnerships of a run, and the `rate` that gives a wanted mean degree."""
