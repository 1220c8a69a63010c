"""The steps from observations to decisions. `stage` says what one is, and `chain` lines them up."""
