# GOD's projection width, ArcFace margin and EMA momentum, over the ranges that its paper tries.
name: sweep_god
sweep:
  method: god
  dataset: cifar100
  tasks: 10
  seed: 1993
  backbone: vit_base_patch16_224.augreg_in21k_ft_in1k
  params:
    god:
      projection_dim: {uniform: [3000, 20000], step: 1000} # d_B
      margin: {uniform: [0.3, 0.5]}
      ema_alpha: [0.9, 0.95, 0.99, 0.995, 0.999] # each training is scored with all five
  search: optuna
  samples: 24
  metric: average
  asha: true
  grace_tasks: 2 # the EMA adapter matters only once there are several experts
  reduction: 2
profiles:
  smoke: # generated images and a tiny untrained ViT: it shows that the sweep runs, and no more
    datasets:
      patterns: {classes: 20}
    sweep:
      dataset: patterns
      tasks: 5
      backbone: test_vit.untrained
      image_size: 32
      samples: 6
      params:
        god:
          projection_dim: {uniform: [64, 256], step: 32}
          epochs: 2
          batch_size: 16
          shared_layers: 3
