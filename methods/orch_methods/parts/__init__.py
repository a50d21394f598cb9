"""Maths and layers that methods share. None is a Learner."""
