"""Building networks, groups and neighbourhoods, and aggregating over them."""
