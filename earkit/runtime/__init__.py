"""Running an export: on LiteRT, on TensorFlow or on a server."""
