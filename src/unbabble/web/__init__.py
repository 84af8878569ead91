"""The local page, which needs the `web` extra. docs/web.md describes it, and docs/web-api.md its HTTP API."""

from unbabble.web.server import serve

__all__ = ["serve"]
