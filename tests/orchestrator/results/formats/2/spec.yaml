name: stored
datasets:
  digits: {train_per_class: 8, test_per_class: 4}
experiments:
  main:
    method: [god, icarl]
    dataset: digits
    tasks: 3
    backbone: test_vit.untrained
    image_size: 32
    params: {icarl: {epochs: 1, exemplars: 20}, god: {epochs: 2, shared_layers: 3, projection_dim: 64}}
