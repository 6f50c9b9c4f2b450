"""What the operators of several groups share."""
