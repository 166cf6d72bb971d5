"""The detector and the embedder, their backbones and their weight files."""
