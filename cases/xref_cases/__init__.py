"""Case files that ship with xref."""
