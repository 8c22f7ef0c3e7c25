"""The commands that work on local files and need no running broker. `_cli` has their arguments."""
