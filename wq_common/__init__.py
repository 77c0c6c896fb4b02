"""What every layer shares: the error users see, safe file writes and config reading."""
