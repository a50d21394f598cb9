import torch

from orch.method import Learner, Options, Scores


class Hooked(Learner):
    Options = Options
    readouts = ("first",)

    def learn(self, task):
        self.context.backbone.blocks[-1].register_forward_hook(lambda *_: None)

    def score(self, images, options):
        return Scores({"first": torch.zeros(len(images), self.classes_seen)})
