"""Deciding what to train, and training it."""
