# Every method of the pre-trained track, on a part of CIFAR-100 that a CPU can train in minutes.
# It shows that they learn from real images, and does not rank them. docs/methods.md has the results.
datasets:
  cifar20: {builtin: cifar100, classes: 20, train_per_class: 40, test_per_class: 30}

defaults:
  dataset: cifar20
  tasks: 4
  backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
  image_size: 112
  precision: bfloat16 # on a CPU without bfloat16 instructions, float32 is quicker
  params:
    all: {epochs: 5, batch_size: 16, projection_dim: 3000}

experiments:
  frozen:
    method: [l2p, dualprompt, coda_prompt, lae, ds_al, aper, ease, simplecil, ranpac, nc_cipm,
             lora_drs, sd_lora, god]
  whole: # ViT-B's lr makes ViT-Tiny collapse
    method: [finetune, lwf, joint]
    params: {all: {lr: 1e-4}}
  replay:
    method: [icarl, der, foster, memo]
    params: {all: {lr: 1e-4, exemplars_per_class: 5}}

tables:
  methods: {experiment: [frozen, whole, replay], unranked: joint}

figures:
  accuracy:
    experiment: [frozen, whole, replay]
    where: {method: [finetune, coda_prompt, simplecil, ranpac, god, der, joint]}
