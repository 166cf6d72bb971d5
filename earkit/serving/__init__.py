"""Laying a model out for TF Serving."""
