"""Readers: from files on disk to lists of labelled images."""
