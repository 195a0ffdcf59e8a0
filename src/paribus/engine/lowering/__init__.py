"""From checked expressions to nodes and stages: variables, lags and operators."""
