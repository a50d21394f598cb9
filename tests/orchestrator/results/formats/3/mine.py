import torch

from orch.method import Scores, learner_class


class Mine(learner_class("simplecil")):
    measures = ("prototype/odd",)

    def score(self, images, options):
        odd = {"prototype/odd": torch.full((len(images),), torch.nan)}
        return Scores(
            super().score(images, options).readouts, measures=odd, features=lambda _: 1 / 0
        )
