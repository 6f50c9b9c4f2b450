"""The processes in which subjects run, and the messages between them and the host."""
