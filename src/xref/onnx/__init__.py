"""All that is specific to ONNX models: reading one, running it, and its nodes as cases."""
