"""People's values at some steps of a run, and how a picture shows them: for an animation or the explorer."""
