# GOD beside two baselines on scikit-learn's digits: small enough for two CPU cores.
name: quickstart
datasets:
  digits: {train_per_class: 60}
defaults:
  backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
  image_size: 64
  augment: false # a flipped or cropped digit may be another digit
  seed: [1993, 1994, 1995]
experiments:
  main:
    method: [finetune, simplecil, god]
    dataset: digits
    tasks: 2
    params:
      god: {epochs: 20}
      finetune: {epochs: 3, batch_size: 48, lr: 3e-5} # the default, 1e-3, wrecks ViT-Tiny
tables:
  main: {experiment: main, columns: [dataset, tasks], ours: god}
