"""What `earkit.train`, `earkit.evaluate` and `earkit.export` put together from the layers below."""
