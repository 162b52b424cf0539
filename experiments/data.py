"""The same as `crespjax data`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", *sys.argv[1:]]))
