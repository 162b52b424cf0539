"""The same as `crespjax benchmark`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
