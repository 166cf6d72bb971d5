"""`python -m earkit` is the `earkit` command."""

import sys

from earkit.cli import main

sys.exit(main())
