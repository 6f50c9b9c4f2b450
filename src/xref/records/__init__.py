"""The records that every layer shares: cases and results."""
