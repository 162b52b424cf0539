"""Train: python experiments/train.py --config=configs/crespt.py [--workdir=DIR] [--config.KEY=VALUE ...]"""

import sys

from crespjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
