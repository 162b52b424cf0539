"""`python -m crespjax`."""

import sys

from crespjax.cli import main

sys.exit(main())
