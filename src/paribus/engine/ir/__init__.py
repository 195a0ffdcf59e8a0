"""What a plan is made of: columns, elementwise nodes, and stages."""
