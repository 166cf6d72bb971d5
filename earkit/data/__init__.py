"""Prepared datasets, and the augmented batches made of them."""
