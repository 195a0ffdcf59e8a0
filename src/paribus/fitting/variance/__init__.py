"""How the estimates would vary with another sample."""
