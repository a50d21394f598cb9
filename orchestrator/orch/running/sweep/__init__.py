"""Searching a method's options on validation data, with Ray Tune."""
