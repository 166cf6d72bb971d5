"""Recognising people: the embedding model, its protocols and the gallery."""
