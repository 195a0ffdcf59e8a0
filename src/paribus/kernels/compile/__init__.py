"""Turning Python functions into machine code, and caching it."""
