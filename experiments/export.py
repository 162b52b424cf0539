"""The same as `crespjax export`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
