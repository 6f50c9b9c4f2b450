"""Workers that stay alive between commands: the client, and what would make them stale."""
