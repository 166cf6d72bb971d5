"""What every model's training shares: datasets, backbones, the loop and weight files."""
