"""What an audit must know of TTK: how goldens are registered and called, and what they support."""
