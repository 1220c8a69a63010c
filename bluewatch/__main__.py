"""`python -m bluewatch` is the `bluewatch` command."""

from bluewatch.cli.main import main

if __name__ == "__main__":
    main(prog_name="bluewatch")
