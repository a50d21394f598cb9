"""The class-incremental protocol, and the one training loop."""
