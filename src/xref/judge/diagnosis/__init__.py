"""What went wrong in an answer that is not ok: its kind, its cause, its place and its pattern."""
