"""A fit's natural course beside its data."""
