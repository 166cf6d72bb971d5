"""The exported graph, and the code that runs it."""
