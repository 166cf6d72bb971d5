"""The detection paper's network and its training (Zhang and Mu 2017, section 3.2)."""
