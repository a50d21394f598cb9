"""First-party code: what it imports, its digests, and running the very text that was hashed."""
