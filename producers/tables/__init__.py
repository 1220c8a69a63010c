"""Files as bytes and tables: opening, writing, times, and text that spreadsheets would run."""
