"""The process that runs one framework. It knows nothing of specifications."""
