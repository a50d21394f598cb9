"""The papers' own figures, beside the measured ones."""
