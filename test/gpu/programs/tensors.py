"""PyTorch jobs whose story lies inside its cache; the argument names one.

Each ends by printing PyTorch's own figures, with all its tensors still alive.
"""

import json
import os
import sys
import time
from typing import NoReturn

import torch

MiB = 1 << 20
WIDTH = 1024


def end() -> NoReturn:
    own = {"in_use": torch.cuda.memory_allocated(), "peak": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.memory_reserved()}
    print(json.dumps(own), flush=True)
    os._exit(0)


def raw(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def limit_to(size: int) -> None:
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.get_device_properties(0).total_memory)


class Trainer:
    def __init__(self) -> None:
        layers = [module for _ in range(3) for module in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
        self.model = torch.nn.Sequential(*layers).cuda()  # guilty of parameters
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def step(self, rows: int = 256) -> torch.Tensor:
        output = self.model(torch.randn(rows, WIDTH, device="cuda"))
        self.optimizer.zero_grad()
        output.square().mean().backward()  # guilty of gradients
        self.optimizer.step()  # guilty of optimizer state
        return output.detach()


def leak() -> None:
    trainer, history = Trainer(), []
    trainer.step(rows=65536)  # after this the cache has room for all that follows
    print("started", flush=True)
    sys.stdin.readline()
    for _ in range(150):
        history.append(trainer.step().clone())  # guilty of keeping
        time.sleep(0.01)
    end()


def longer_batches() -> None:
    trainer = Trainer()
    for rows in range(256, 16384, 256):
        trainer.step(rows)
    end()


def over_the_limit() -> None:
    limit_to(1024 * MiB)
    kept = [torch.zeros(200 * MiB, dtype=torch.uint8, device="cuda") for _ in range(5)]  # guilty of filling
    kept.append(torch.zeros(100 * MiB, dtype=torch.uint8, device="cuda"))  # guilty of asking


def fragmented() -> None:
    limit_to(2048 * MiB)
    small, large = [], []
    for _ in range(9):
        raw(200 * MiB)
        small.append(torch.empty(4 * MiB, dtype=torch.uint8, device="cuda"))  # guilty of pinning
        large.append(raw(196 * MiB))
    large.clear()
    raw(500 * MiB)


globals()[sys.argv[1]]()
