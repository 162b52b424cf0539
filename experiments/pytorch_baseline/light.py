"""The update of crespt_fast on a task of six actions, on random inputs."""

import copy

import torch
from paper import ACTIONS, FEATURES, SIZE, sample_actions, shifted, spectral_error
from torch import nn
from torch.nn import functional as F

BATCH, HIDDEN, WIDTH, LENGTH, FREQUENCIES, N_STEP, CELLS = 64, 256, 32, 5, 8, 3, 12


def head(inputs: int, outputs: int) -> nn.Module:
    layers = [each for size in (inputs, HIDDEN) for each in (nn.Linear(size, HIDDEN), nn.LayerNorm(HIDDEN), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(HIDDEN, outputs))


class Encoder(nn.Module):
    """Kernels are kept as matrices, which Muon needs, in the order of channels-last."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, 32) for inputs in (4 * 4 * 9, 3 * 3 * 32, 3 * 3 * 32))
        self.project = nn.Sequential(nn.Linear(8 * 8 * 32, FEATURES), nn.LayerNorm(FEATURES), nn.Tanh())
        self.differences = torch.kron(torch.tensor([[-2.0, 2, 0], [0, -2, 2], [0, 0, 1]]), torch.eye(3))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled(images.device.type) else torch.float32
        x = images.to(dtype).sub_(128).div_(64).permute(0, 3, 1, 2)
        for layer, size, stride in zip(self.layers, (4, 3, 3), (4, 2, 1), strict=True):
            kernel = layer.weight.view(32, size, size, -1)
            kernel = kernel @ self.differences if size == 4 else kernel
            x = F.conv2d(x, kernel.permute(0, 3, 1, 2), layer.bias, stride).relu()
        x = x.permute(0, 2, 3, 1).flatten(1)
        return self.project(x - x.mean(1, keepdim=True)).float()


class Critics(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.ModuleList(nn.Linear(ACTIONS, 32) for _ in range(2))
        self.heads = nn.ModuleList(head(FEATURES + 32, 1) for _ in range(2))

    def forward(self, z: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.embed, self.heads, strict=True)
        return (
            10 * torch.stack([value(torch.cat([z, embed(action).relu()], -1))[:, 0] for embed, value in pairs]).float()
        )


class Predictor(nn.Module):
    """Like ours, it shares Φ's and the actions' tokens between the frequencies."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.ModuleList(nn.Linear(inputs, WIDTH) for inputs in (FEATURES, ACTIONS, LENGTH))
        places = torch.arange(1 + LENGTH + FREQUENCIES)
        self.places, self.position = places.clamp(max=1 + LENGTH), nn.Parameter(torch.zeros(2 + LENGTH, WIDTH))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 2, 4 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(3)
        )
        self.heads = nn.ModuleList(nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1)) for _ in range(2))
        self.mask = (places > places[:, None].clamp(max=LENGTH)) & (places != places[:, None])

    def forward(self, z: torch.Tensor, actions: torch.Tensor, omega: torch.Tensor) -> torch.Tensor:
        tokens = [embed(x) for embed, x in zip(self.embed, (z[:, None], actions, omega), strict=True)]
        x = self.blocks[0](torch.cat(tokens, 1) + self.position[self.places], self.mask)
        sides = zip(self.blocks[1:], self.heads, strict=True)
        return torch.cat([output(block(x, self.mask)[:, 1 + LENGTH :]) for block, output in sides], -1).float()


class Balanced(torch.autograd.Function):
    """Three copies of Φ. The gradients of the last two are rescaled to shares of the first's."""

    @staticmethod
    def forward(context: object, z: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return z.clone(), z.clone(), z.clone()

    @staticmethod
    def backward(context: object, main: torch.Tensor, auxiliary: torch.Tensor, dynamics: torch.Tensor) -> torch.Tensor:
        return main + main.norm() * (
            auxiliary / (auxiliary.norm() + 1e-12) + 1.5 * dynamics / (dynamics.norm() + 1e-12)
        )


def scenery(images: torch.Tensor) -> torch.Tensor:
    """Recolours a quarter of the batch, and covers another quarter with a random pattern."""
    count = BATCH // 4
    colored, covered, clean = images.split([count, count, BATCH - 2 * count])
    strength, share = torch.rand(count, 1, 1), 0.5 * torch.rand(count, 1, 1, 1)
    matrix = (1 - strength) * torch.eye(3) + 0.7 * strength * torch.randn(count, 3, 3)
    # One product for the three frames, since a last axis of 3 is slow.
    matrix = (torch.eye(3)[:, None, :, None] * matrix[:, None, :, None]).reshape(count, 9, 9)
    offset = 128 + (32 * strength * torch.randn(count, 1, 3)).repeat(1, 1, 3)
    colored = ((colored.flatten(1, 2) - 128.0) @ matrix + offset).view(colored.shape)
    positions = torch.rand(2, count, 1, 1) * torch.linspace(0, CELLS - 1, SIZE)[:, None]
    down, across = (1 - (positions - torch.arange(CELLS)).abs()).relu()
    rows = (across[:, None] @ (512 * torch.rand(count, CELLS, CELLS, 9) - 256)).flatten(2)
    covered = (1 - share) * covered + share * (128 + down @ rows).clamp(0, 255).view(covered.shape)
    return torch.cat([colored.clamp(0, 255).byte(), covered.byte(), clean])


class Learner:
    def __init__(self, tuned: bool, compiled: bool) -> None:
        self.encoder, self.critics, self.predictor = Encoder(), Critics(), Predictor()
        self.actor = head(FEATURES, 2 * ACTIONS)
        self.dynamics = nn.Sequential(
            nn.Linear(FEATURES + N_STEP * ACTIONS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FEATURES)
        )
        self.online = nn.ModuleList([self.encoder, self.critics])
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.log_alpha = nn.Parameter(torch.tensor(0.1).log())
        matrices = [each for each in self.encoder.parameters() if each.ndim == 2]
        others = [each for each in self.encoder.parameters() if each.ndim != 2]
        others += nn.ModuleList([self.critics, self.predictor, self.dynamics, self.actor]).parameters()
        self.optimizers = [
            torch.optim.Muon(matrices, 1e-3, weight_decay=0),
            torch.optim.Adam([*others, self.log_alpha], 1e-3, fused=tuned or None),
        ]
        self.images, self.later = torch.randint(0, 256, (2, BATCH, SIZE, SIZE, 9), dtype=torch.uint8)
        self.actions, self.rewards = torch.rand(BATCH, LENGTH, ACTIONS), torch.rand(BATCH, LENGTH)
        self.total = torch.compile(self.losses) if compiled else self.losses

    def losses(self) -> torch.Tensor:
        """Each moves only its own parts, so one backward pass serves them all."""
        alpha = self.log_alpha.exp()
        with torch.no_grad():
            later = self.target[0](self.later)
            action, log_prob = sample_actions(self.actor(later))
            target = self.rewards[:, :N_STEP].sum(1) + 0.94 * (self.target[1](later, action).amin(0) - alpha * log_prob)
            images = scenery(shifted(self.images))
        z, for_auxiliary, for_dynamics = Balanced.apply(self.encoder(images))
        critic = 4 * F.huber_loss(self.critics(z, self.actions[:, 0]), target.expand(2, -1), delta=10.0)

        omega = 0.5 * torch.randn(BATCH, FREQUENCIES, LENGTH)
        phase = (omega * (self.rewards * 0.99 ** torch.arange(1, LENGTH + 1))[:, None]).sum(-1)
        auxiliary = spectral_error(self.predictor(for_auxiliary, self.actions, omega), phase)
        predicted = self.dynamics(torch.cat([for_dynamics, self.actions[:, :N_STEP].flatten(1)], -1))
        dynamics = (predicted - (later - later.mean(0)) / (later.std(0) + 0.01)).square().mean()

        action, log_prob = sample_actions(self.actor(z.detach()))
        fixed = {name: each.detach() for name, each in self.critics.named_parameters()}
        values = torch.func.functional_call(self.critics, fixed, (z.detach(), action))
        actor = alpha.detach() * log_prob - values.mean(0) + alpha * (ACTIONS - log_prob.detach())
        return critic + auxiliary + dynamics + actor.mean()

    def update(self, step: int) -> None:
        self.total().backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.target.parameters()), list(self.online.parameters()), 0.02)
