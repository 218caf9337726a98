"""What every layer shares: errors, parsing of typed values and child processes."""
