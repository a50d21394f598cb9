import pytest

from tests.toys import TOY_VIT


@pytest.fixture
def sweep_file(tmp_path, data):
    """Writes toy.yaml and returns its path. `options` go on line 12, and `more` from line 13."""

    def write(options, more="", data=data, method="god"):
        path = tmp_path / "toy.yaml"
        path.write_text(f"""\
name: toy
datasets:
  toy: {{path: {data}}}
defaults:
  dataset: toy
  tasks: 3
  backbone: {TOY_VIT}
  image_size: 32
  params: {{all: {{epochs: 1, batch_size: 32, shared_layers: 5, projection_dim: 64}}}}
sweep:
  method: {method}
  params: {{all: {{{options}}}}}
  {more}
""")
        return path

    return write
