"""Voices mixed by a matrix, as on a mixing desk or in panned stereo."""
