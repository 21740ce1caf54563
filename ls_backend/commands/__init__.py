"""The `polysnap` command, with one file for each subcommand. `cli` joins them."""
