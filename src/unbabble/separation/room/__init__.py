"""Voices in a room, where each reaches each microphone through its own filter.

`onsets` finds who speaks when, and `counting` how many they are. `clustering` turns that into masks, from which
`refinement` or `iva` fits filters. `recording` runs these over a file, and `online` learns filters in a stream.
"""
