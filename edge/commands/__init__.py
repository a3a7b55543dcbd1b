"""The subcommands of `aris-edge`. They import heavy modules late, so that `--help` answers at once."""
