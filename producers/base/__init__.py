"""What every layer stands on: the root error, array types, compiling, the stored envelope."""
