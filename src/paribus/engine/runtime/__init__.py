"""Plays a plan: batches in memory, the threads that advance them, and their results."""
