"""GOD: one expert a task, each a detector that scores its own classes against fixed anchors."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from orch_methods.backbones.backbone import Shape
from orch_methods.data.images import Images
from orch_methods.errors import InputError
from orch_methods.options import Count, Fraction, Integer, NonNegative, Positive
from orch_methods.parts.geometry import arcface_loss, cosines, simplex_etf
from orch_methods.parts.heads import kaiming_linear, xavier
from orch_methods.parts.lora import LoRA
from orch_methods.training.fixed_views import train_on_views
from orch_methods.training.frozen import Frozen
from orch_methods.training.learner import Context, Learner, Scores
from orch_methods.training.loop import train
from orch_methods.training.stage import Schedule, SGDOptions
from orch_methods.training.task import Task


class GODOptions(SGDOptions):
    """Values are the paper's. Where paper and released code differ in structure, the code's."""

    inference_only = frozenset({"ema_alpha", "top_k"})

    epochs: Count = 40
    batch_size: Count = 48
    lr: Positive = 0.01
    schedule: Schedule = "cosine"
    shared_layers: Annotated[Integer, Field(ge=0)] = 9
    """Num_SL: the first blocks, whose LoRA trains on task 1 only (Table 4)."""
    rank: Count = 16
    """The rank of each LoRA."""
    lora_alpha: Positive = 1.0
    """LoRA's update is scaled by lora_alpha / rank."""
    random_projection: bool = True
    """Whether the heads read RP f or, when off, f itself (Table 3)."""
    projection_dim: Count = 3000
    """d_B: the width of the random projection (Figure 1)."""
    projection_relu: bool = True
    """A ReLU after the random projection, as in the code. The paper states none."""
    head_start: Literal["random", "previous"] = "random"
    """How TP_t starts: as in Algorithm 1 and the code, or from TP_{t-1} as in Section 5."""
    temperature: Positive = 0.1
    """Scores are divided by this in the ETF loss."""
    arcface: bool = True
    """Whether the ArcFace loss is added (Table 3)."""
    arcface_on: Literal["feature", "anchors"] = "feature"
    """f against weights of its own, as in the code, or z against the anchors, as in the paper."""
    arcface_scale: Positive = 30.0
    """ArcFace's s. With arcface_on: anchors it is the paper's 64, unless set."""
    margin: Annotated[NonNegative, Field(lt=math.pi)] = 0.4
    """ArcFace's m, in radians (Figure 2)."""
    ema_alpha: Fraction = 0.99
    """The share of the EMA adapter that is kept after each epoch (Table 5)."""
    top_k: Count = 3
    """How many of coarse's best classes choose the experts for refined."""
    views: Annotated[Integer, Field(ge=0)] = 0
    """A shortcut that changes results: from task 2 on, reuse this many views of each image."""

    def footnotes(self) -> list[str]:
        shortcut = f"GOD trained on {self.views} fixed views of each image, unlike the paper."
        return [shortcut] if self.views else []

    @model_validator(mode="before")
    @classmethod
    def _scale_of_the_paper(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"arcface_scale": 64} | given if given.get("arcface_on") == "anchors" else given


class GOD(Learner[GODOptions]):
    Options = GODOptions
    readouts = ("refined", "all", "coarse")
    measures = ("refined/active_experts",)
    source = "Jia et al., Geometry-driven OOD Detectors Are Class-Incremental Learners, CVPR 2026"

    def __init__(self, variants: Sequence[GODOptions], context: Context) -> None:
        super().__init__(variants, context)
        options, vit, random = self.options, context.vit, context.random
        tasks, cut = len(context.task_sizes), options.shared_layers
        lora = partial(LoRA, width=vit.width, rank=options.rank, alpha=options.lora_alpha)
        self.shared_lora = lora(cut, generator=random.torch("shared"))
        self.task_lora = lora(len(vit.blocks) - cut, generator=random.torch("specific"))
        self.shared = self.shared_lora.tunings()  # merged once task 1 is learned
        self.alphas = sorted({variant.ema_alpha for variant in variants})
        # Adapters are kept as vectors: one for each task, and one for each alpha.
        self.adapters = nn.Buffer(self.task_lora.read().repeat(tasks, 1))
        self.emas = nn.Buffer(self.task_lora.read().repeat(len(self.alphas), 1))

        width = options.projection_dim if options.random_projection else vit.width
        self.rp = nn.Buffer(xavier(width, vit.width, random.torch("rp")))
        self.heads = nn.ModuleList(
            kaiming_linear(width, vit.width, random.torch(task, "head")) for task in range(tasks)
        )
        anchors = simplex_etf(max(context.task_sizes), vit.width, random.torch("anchors"))
        self.anchors = nn.Buffer(anchors)

        # The shared blocks are frozen after task 1, and an expert after its task: each sees a
        # test image once. An EMA adapter moves with every task, so `learn` renews `coarse`.
        self.trunk = Frozen(self.tokens)
        self.experts = [Frozen(partial(self._expert, task), self.trunk) for task in range(tasks)]
        self.embeddings = [Frozen(partial(self._z, task), self.trunk) for task in range(tasks)]
        self.coarse: dict[float, Frozen] = {}

    @classmethod
    def check(cls, options: GODOptions, backbone: Shape, task_sizes: Sequence[int]) -> None:
        if options.shared_layers >= backbone.depth:
            message = f"must be below the backbone's {backbone.depth} blocks"
            raise InputError(f"{options.shared_layers} shared layers {message}", "shared_layers")
        if not 2 <= min(task_sizes) <= max(task_sizes) <= backbone.width:
            size = min(task_sizes) if min(task_sizes) < 2 else max(task_sizes)
            message = f"GOD's anchors need 2 to {backbone.width} classes in every task"
            raise InputError(f"{message}, and one task has {size}", key="tasks")

    def tokens(self, images: Tensor) -> Tensor:
        """The shared blocks' output."""
        return self.context.vit.tokens(images, self.options.shared_layers, self.shared)

    def features(self, tokens: Tensor) -> Tensor:
        """f, from the shared blocks' output, under the live adapter."""
        return self.context.vit.features(
            tokens, self.options.shared_layers, self.task_lora.tunings()
        )

    def project(self, features: Tensor) -> Tensor:
        """What the heads read."""
        if not self.options.random_projection:
            return features
        projected = F.linear(features, self.rp)
        return projected.relu() if self.options.projection_relu else projected

    def scores(self, features: Tensor, tasks: Sequence[int]) -> Tensor:
        """s = <z_t, e_c> for these tasks' classes. A smaller task owns only the first anchors."""
        projected, sizes = self.project(features), self.context.task_sizes
        each = [cosines(self.heads[t](projected), self.anchors[: sizes[t]]) for t in tasks]
        return torch.cat(each, dim=1)

    def loss(self, task: Task, arc_weights: Tensor, tokens: Tensor, labels: Tensor) -> Tensor:
        """L_etf + L_arc."""
        options, labels = self.options, labels - task.classes.start
        features = self.features(tokens)
        scores = self.scores(features, [task.index])
        etf = F.cross_entropy(scores / options.temperature, labels)
        if not options.arcface:
            return etf
        cosine = scores if options.arcface_on == "anchors" else cosines(features, arc_weights)
        return etf + arcface_loss(cosine, labels, options.margin, options.arcface_scale)

    def learn(self, task: Task) -> None:
        """Algorithm 1."""
        t, vit, stage = task.index, self.context.vit, self.options.stage(task)
        # As in the code: a row for every class seen, of which the task's labels use the first.
        arc_weights = xavier(task.classes.stop, vit.width, task.random.torch("arcface"))
        arc_weights = arc_weights.to(self.anchors).requires_grad_()
        loss = partial(self.loss, task, arc_weights)
        parameters = [*self.task_lora.factors, *self.heads[t].parameters(), arc_weights]
        self.task_lora.write(self.adapters[max(t - 1, 0)])
        if t == 0:
            parameters += self.shared_lora.factors
            train(task, stage, parameters, lambda images, y: loss(self.tokens(images), y))
            self._merge()
            self.emas[:] = self.task_lora.read()
        else:
            if self.options.head_start == "previous":
                self.heads[t].load_state_dict(self.heads[t - 1].state_dict())
            views = self.options.views if task.augment else 0
            fit = partial(train_on_views, views=views) if views else partial(train)
            fit(task, stage, parameters, loss, through=self.trunk, after_epoch=self._ema)
        self.adapters[t] = self.task_lora.read()
        self._renew_coarse()

    def score(self, images: Images, options: GODOptions) -> Scores:
        """Algorithm 2. Every expert's scores are at hand, so refined is a mask on them."""
        every = torch.cat([expert(images) for expert in self.experts[: self.tasks_done]], dim=1)
        coarse = self.coarse[options.ema_alpha](images)
        sizes = torch.tensor(self.context.task_sizes[: self.tasks_done], device=coarse.device)
        owner = torch.repeat_interleave(sizes)  # the task of each class
        candidates = owner[coarse.topk(min(options.top_k, len(owner))).indices]
        active = F.one_hot(candidates, self.tasks_done).any(dim=1)  # images x experts
        refined = every.masked_fill(~active[:, owner], -math.inf)
        return Scores(
            {"refined": refined, "all": every, "coarse": coarse},
            task_aware={"refined": every},  # a known task needs no routing
            measures={"refined/active_experts": active.sum(dim=1)},
            features=lambda task: self.embeddings[task](images),
        )

    def stored_parameters(self) -> int:
        """A cell has one alpha, and the live adapter is a copy of a stored one."""
        return super().stored_parameters() - self.emas.numel()

    def restore(self, state: dict[str, Tensor], tasks_done: int) -> None:
        super().restore(state, tasks_done)
        self._merge()
        self._renew_coarse()

    def _merge(self) -> None:
        self.shared = self.shared_lora.merged(self.context.vit.blocks[: self.options.shared_layers])

    def _ema(self) -> None:
        current = self.task_lora.read()
        for alpha, ema in zip(self.alphas, self.emas, strict=True):
            ema.lerp_(current, 1 - alpha)

    def _renew_coarse(self) -> None:
        self.coarse = {a: Frozen(partial(self._coarse, a), self.trunk) for a in self.alphas}

    def _expert(self, task: int, tokens: Tensor) -> Tensor:
        self.task_lora.write(self.adapters[task])
        return self.scores(self.features(tokens), [task])

    def _z(self, task: int, tokens: Tensor) -> Tensor:
        self.task_lora.write(self.adapters[task])
        return F.normalize(self.heads[task](self.project(self.features(tokens))))

    def _coarse(self, alpha: float, tokens: Tensor) -> Tensor:
        self.task_lora.write(self.emas[self.alphas.index(alpha)])
        return self.scores(self.features(tokens), range(self.tasks_done))
