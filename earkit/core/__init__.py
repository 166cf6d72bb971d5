"""Results, errors, limits, reading photos and videos, drawing, and decisions from scores."""
