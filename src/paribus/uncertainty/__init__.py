"""What is uncertain about a model's parameters: priors, and models that carry their own draws."""
