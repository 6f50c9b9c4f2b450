"""Judges the calls of a program or the nodes of a model, each on the inputs that it really had."""
