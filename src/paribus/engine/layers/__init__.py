"""Contact layers: who meets whom, and aggregates over those contacts."""
