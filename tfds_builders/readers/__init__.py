"""Readers that the builders share."""
