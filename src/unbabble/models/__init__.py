"""The networks: their runtimes, their files, and the fetching of pretrained ones."""
