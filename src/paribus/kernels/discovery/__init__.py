"""Scores of graphs, and searches through them."""
