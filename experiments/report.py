"""The same as `crespjax report`."""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
