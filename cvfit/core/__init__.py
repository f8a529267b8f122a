"""What every layer stands on: compiling, errors and statistics."""
