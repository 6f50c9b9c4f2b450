"""Judges the graphs that torch.compile makes, whose fused kernels never reach the dispatcher."""
