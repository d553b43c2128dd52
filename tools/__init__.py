"""The commands behind ./ladder."""
