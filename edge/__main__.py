"""`python -m edge`, which is the `aris-edge` command."""

from edge.commands.cli import main

raise SystemExit(main())
