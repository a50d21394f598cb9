"""The Learner bases that several methods derive from."""
