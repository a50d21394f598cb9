"""Speed and memory, measured beside plain PyTorch. docs/performance.md has the figures."""
