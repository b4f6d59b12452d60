"""The release's number, apart from `__init__` so that any layer may import it."""

__version__ = "0.2.0"
