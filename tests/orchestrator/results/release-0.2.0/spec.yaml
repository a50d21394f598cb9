datasets:
  digits: {train_per_class: 4, test_per_class: 2}
experiments:
  main:
    method: [simplecil, "mine.py:Mine", "hooked.py:Hooked"]
    dataset: digits
    tasks: 2
    backbone: test_vit.untrained
    image_size: 32
