"""The work behind each command. `cli` parses the arguments, and `report` shows the results."""
