"""The commands: each parses its options, calls the study and prints."""
