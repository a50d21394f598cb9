"""SEED: K experts vote by their class Gaussians, and each later task fine-tunes one of them."""

from orch_methods.families.ensemble import Ensemble, EnsembleOptions


class SEEDOptions(EnsembleOptions):
    inference_only = frozenset({"temperature"})


class SEED(Ensemble[SEEDOptions]):
    Options = SEEDOptions
    source = (
        "Rypeść et al., Divide and not forget: Ensemble of selectively trained experts in "
        "Continual Learning, ICLR 2024"
    )
