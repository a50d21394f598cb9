"""Figures, as numbers and as images."""
