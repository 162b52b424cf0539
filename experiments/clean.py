"""The same as `crespjax clean`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["clean", *sys.argv[1:]]))
