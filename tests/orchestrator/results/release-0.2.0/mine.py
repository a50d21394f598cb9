import torch

from orch.method import Learner, Options, Scores


class Mine(Learner):
    Options = Options
    readouts = ("first",)

    def learn(self, task):
        pass

    def score(self, images, options):
        return Scores({"first": torch.zeros(len(images), self.classes_seen)})
