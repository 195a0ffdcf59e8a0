"""What the page is told: a function for each request. In every pair, the intervention's world comes first."""
