"""The `earkit` command."""
