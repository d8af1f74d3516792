"""The ``pgmws`` command: parse, call, print."""

from pgmws.cli.app import main

__all__ = ["main"]
