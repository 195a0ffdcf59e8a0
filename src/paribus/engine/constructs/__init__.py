"""The expressions that are more than arithmetic: draws, aggregates, look-ups and summaries."""
