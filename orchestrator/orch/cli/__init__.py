"""The `orch` command. Its parts import heavy libraries only when they run."""
