"""``python -m experiments`` in a clone is ``pgmws reproduce``."""

import sys

from pgmws.cli import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", *sys.argv[1:]]))
