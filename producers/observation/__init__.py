"""The one record: its fields (`schema`), in columns (`batch`) and as JSON (`encoding`)."""
