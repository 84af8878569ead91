"""Training of the built-in speaker network."""
