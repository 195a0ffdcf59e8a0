"""From a system and a request to a `Plan`, which holds no data."""
