"""Partnerships that form and end: `Partners` in a plan, and its stages."""
