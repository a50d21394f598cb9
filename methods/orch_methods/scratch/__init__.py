"""Methods that train a ResNet from scratch."""
