"""The guided network, which keeps speech or enrolled voices. `docs/model.md` describes it."""
