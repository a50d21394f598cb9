"""GOD written out with no savings: the reference for the fast path.

Every score is a whole forward pass from the pixels, LoRA is never merged, and refined takes one
image at a time. It uses no code from `methods`.
"""

import math

import torch
import torch.nn.functional as F


class PlainGOD:
    def __init__(self, vit, options, lora, rp, anchors):
        """`vit` is timm's model. `lora[block]` is the list [Aq, Bq, Ak, Bk, Av, Bv]."""
        self.vit, self.options, self.rp, self.anchors = vit, options, rp, anchors
        self.shared = lora[: options.shared_layers]
        self.first_specific = lora[options.shared_layers :]
        self.specific, self.heads, self.sizes = [], [], []
        self.ema = None

    def feature(self, images, specific):
        vit = self.vit
        x = vit.patch_embed(images)
        x = torch.cat([vit.cls_token.expand(len(x), -1, -1), x], dim=1) + vit.pos_embed
        for block, factors in zip(vit.blocks, self.shared + specific, strict=True):
            h, heads = block.norm1(x), block.attn.num_heads
            scale = self.options.lora_alpha / self.options.rank
            q, k, v = (
                (base + scale * h @ a.T @ b.T).unflatten(2, (heads, -1)).transpose(1, 2)
                for base, a, b in zip(
                    block.attn.qkv(h).chunk(3, dim=2), factors[::2], factors[1::2], strict=True
                )
            )
            weights = (q @ k.mT / math.sqrt(q.shape[-1])).softmax(dim=-1)
            x = x + block.attn.proj((weights @ v).transpose(1, 2).flatten(2))
            x = x + block.mlp(block.norm2(x))
        return vit.norm(x)[:, 0]

    def score(self, f, task):
        if self.options.random_projection:
            f = f @ self.rp.T
            if self.options.projection_relu:
                f = f.clamp(min=0)
        weight, bias = self.heads[task]
        z = f @ weight.T + bias
        return (z / z.norm(dim=1, keepdim=True)) @ self.anchors[: self.sizes[task]].T

    def loss(self, images, labels, arc_weights):
        options = self.options
        f = self.feature(images, self.specific[-1])
        s = self.score(f, -1)
        loss = F.cross_entropy(s / options.temperature, labels)
        if options.arcface:
            own = F.normalize(f) @ F.normalize(arc_weights).T
            cos, m = (s if options.arcface_on == "anchors" else own), options.margin
            theta = cos.acos()
            target = torch.where(theta + m > math.pi, cos - m * math.sin(m), (theta + m).cos())
            logits = torch.where(F.one_hot(labels, cos.shape[1]).bool(), target, cos)
            loss = loss + F.cross_entropy(options.arcface_scale * logits, labels)
        return loss

    def learn(self, size, head, arc_weights, batches):
        """`batches(epoch)` gives (images, labels from 0). Returns each step's gradients."""
        options, first = self.options, not self.specific
        start = self.first_specific if first else self.specific[-1]
        self.specific.append([copies(block) for block in start])
        inherit = options.head_start == "previous" and not first
        self.heads.append(copies(self.heads[-1] if inherit else head))
        self.sizes.append(size)
        (arc_weights,) = copies([arc_weights])
        parameters = [*flat(self.specific[-1]), *self.heads[-1], arc_weights]
        parameters += flat(self.shared) if first else []
        decay = options.first_weight_decay if first else options.weight_decay
        sgd = torch.optim.SGD(parameters, options.lr, options.momentum, weight_decay=decay)
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(sgd, options.epochs)
        gradients = []
        for epoch in range(options.epochs):
            for images, labels in batches(epoch):
                sgd.zero_grad()
                self.loss(images, labels, arc_weights).backward()
                gradients.append([p.grad.clone() for p in parameters if p.grad is not None])
                sgd.step()
            cosine.step()
            if not first:
                for ema, current in zip(flat(self.ema), flat(self.specific[-1]), strict=True):
                    ema.data = options.ema_alpha * ema.data + (1 - options.ema_alpha) * current.data
        if first:
            self.ema = [copies(block) for block in self.specific[0]]
        return gradients

    @torch.no_grad()
    def readouts(self, images):
        tasks = range(len(self.sizes))
        f = self.feature(images, self.ema)
        coarse = torch.cat([self.score(f, t) for t in tasks], dim=1)
        every = torch.cat([self.score(self.feature(images, self.specific[t]), t) for t in tasks], 1)
        owner = [t for t in tasks for _ in range(self.sizes[t])]
        refined = torch.full_like(every, -math.inf)
        for row, image in enumerate(images):
            best = coarse[row].argsort(descending=True)[: self.options.top_k]
            for t in {owner[c] for c in best}:
                columns = [c for c in range(len(owner)) if owner[c] == t]
                refined[row, columns] = self.score(self.feature(image[None], self.specific[t]), t)[
                    0
                ]
        return {"all": every, "coarse": coarse, "refined": refined}


def copies(tensors):
    return [tensor.detach().clone().requires_grad_() for tensor in tensors]


def flat(blocks):
    return [tensor for block in blocks for tensor in block]
