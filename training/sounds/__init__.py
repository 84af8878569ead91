"""What scenes are made of: recordings, rooms, microphones, and sounds that are synthesised."""
