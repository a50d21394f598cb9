"""What to run, where, and what came of it. Knows no method by name."""
