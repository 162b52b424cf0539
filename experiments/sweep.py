"""The same as `crespjax sweep`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
