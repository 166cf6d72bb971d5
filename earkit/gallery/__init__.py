"""Enrolled people: their file, their templates and the search among them."""
