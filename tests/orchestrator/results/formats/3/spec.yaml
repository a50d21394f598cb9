name: stored
datasets:
  digits: {train_per_class: 8, test_per_class: 4}
experiments:
  main:
    method: [god, "mine.py:Mine"]
    dataset: digits
    tasks: 3
    backbone: test_vit.untrained
    image_size: 32
    params: {god: {epochs: 2, shared_layers: 3, projection_dim: 64}}
