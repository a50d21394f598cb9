"""Methods that run on a pre-trained ViT or on a ResNet from scratch."""
