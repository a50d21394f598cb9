"""Datasets on disk, their tasks, and the batches that a learner sees."""
