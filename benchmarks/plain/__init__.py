"""The same methods as one would first write them: float32, a DataLoader, nothing kept."""
