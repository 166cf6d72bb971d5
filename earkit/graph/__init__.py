"""The pipeline as `tf.function`s, and the two files that it is exported to."""
