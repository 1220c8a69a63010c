"""One module per command, each exposing `command`.

`--help` imports them all, so each imports its machinery inside the command's body.
"""
