"""`python -m earkit` is the `earkit` command."""

import sys

from earkit.cli.main import main

sys.exit(main())
