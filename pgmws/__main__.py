"""``python -m pgmws`` is the ``pgmws`` command."""

from pgmws.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
