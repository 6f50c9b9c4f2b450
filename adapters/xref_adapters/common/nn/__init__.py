"""Shared routes for activations, losses, layers and optimizer steps, by family."""
