"""The drive-il command."""
