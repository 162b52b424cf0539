"""A job's training process: `python -m crespjax.sweep.child CONFIG_AS_JSON WORKDIR`."""

import signal
import sys

import crespjax
from crespjax import processes
from crespjax.cli import exit_status
from crespjax.config import from_json

if __name__ == "__main__":
    # Slurm sends its warning to every process. The parent turns it into a SIGTERM, and the workers inherit this.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    processes.follow_parent(signal.SIGTERM)
    sys.exit(exit_status(lambda: crespjax.train(from_json(sys.argv[1]), sys.argv[2])))
