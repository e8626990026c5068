"""Results as plain text, which reads the same in a terminal, a pipe and a log."""
