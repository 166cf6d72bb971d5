"""Scoring models on datasets, and the reports of it."""
