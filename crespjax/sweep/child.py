"""A job's training process: `python -m crespjax.sweep.child CONFIG_AS_JSON WORKDIR [--allow-changed-code]`."""

import signal
import sys

import crespjax
from crespjax.errors import exit_status
from crespjax.settings.loading import from_json
from crespjax.system import host, processes

if __name__ == "__main__":
    # Slurm sends its warning to every process. The parent turns it into a SIGTERM, and the workers inherit this.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    processes.follow_parent(signal.SIGTERM)
    host.collect_less_often()
    config, workdir, *flags = sys.argv[1:]
    sys.exit(exit_status(lambda: crespjax.train(from_json(config), workdir, allow_changed_code=bool(flags))))
