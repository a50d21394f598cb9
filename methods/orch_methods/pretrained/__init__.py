"""Methods that start from a pre-trained ViT."""
