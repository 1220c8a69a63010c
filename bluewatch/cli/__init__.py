"""The `bluewatch` command."""
