"""How values, functions and exceptions are pickled for another process, and read there."""
