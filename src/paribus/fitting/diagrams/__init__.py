"""Equations for a bare `Dag`, chosen from its data."""
