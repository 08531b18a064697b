"""The parts of a client: its connection, what it sends over it, and what it asks."""
