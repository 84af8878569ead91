"""The built-in speaker network: who each frame sounds like, and whether one, two or nobody speaks."""
