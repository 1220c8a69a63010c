"""The Faust app (`app`), and all that keeps it running."""
