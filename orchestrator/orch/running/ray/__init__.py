"""Ray, and every use of its private API."""
