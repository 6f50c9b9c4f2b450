"""A golden script as a subject: where it is, what its source tells, and how it is called."""
