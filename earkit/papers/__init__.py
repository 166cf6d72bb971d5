"""The two papers' own networks and protocols. Only the programs import them."""
