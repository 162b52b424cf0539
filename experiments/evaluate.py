"""The same as `crespjax evaluate`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
