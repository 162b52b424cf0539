"""The same as `crespjax probe`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["probe", *sys.argv[1:]]))
