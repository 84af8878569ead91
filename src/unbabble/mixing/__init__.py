"""The mixing desk: people's levels, room tone, music under speech, and the sum on one timeline."""
