"""Parts of the `orch` command. They import heavy libraries only when they run."""
