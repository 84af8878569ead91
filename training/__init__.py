"""Training of the shipped networks. `docs/model.md` describes it."""
