"""The training loop, each model's task, and fitting the thresholds."""
