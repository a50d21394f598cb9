# SEED and ProCEED between Finetune and Joint, on a part of CIFAR-100 that a CPU can train.
# docs/methods/proceed.md has the results.
datasets:
  cifar20: &cifar20 {builtin: cifar100, classes: 20, train_per_class: 100, test_per_class: 30}
  cifar20-validation: {<<: *cifar20, validation: true}

defaults:
  backbone: resnet32
  precision: bfloat16  # on a CPU without bfloat16 instructions, float32 is quicker
  seed: [1993, 1994, 1995]
  params:
    all: {epochs: 20, batch_size: 32, schedule: cosine, augmentation: basic, experts: 2}

experiments:
  realignment:
    method: proceed
    dataset: cifar20-validation
    tasks: 10
    params:
      proceed: {realignment: [shift, replace, none]}
  methods:
    method: [finetune, seed, proceed, joint]
    dataset: cifar20
    tasks: 5
    seed: [1993, 1994]

tables:
  realignment: {experiment: realignment, rows: realignment, columns: readout}
  methods:
    experiment: methods
    rows: [method, readout]
    metrics: [average, last, last_task_aware]
