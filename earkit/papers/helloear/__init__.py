"""The experiments of the USTB-Helloear paper (Zhang et al. 2017, section 5)."""
