"""What makes an audit a gate on pull requests: what to audit, and which findings fail it."""
