"""The same as `crespjax doctor`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["doctor", *sys.argv[1:]]))
