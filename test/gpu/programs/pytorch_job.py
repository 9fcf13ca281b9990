"""PyTorch at work; the argument names the job."""

import sys
import time

import torch

from moments import mark


class Trainer:
    def __init__(self) -> None:
        layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, 4).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())

    def step(self, batch: int = 16) -> torch.Tensor:
        output = self.model(torch.randn(batch, 128, 256, device="cuda"))
        output.square().mean().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        torch.cuda.synchronize()
        return output.detach()


def steps() -> None:
    # The driver's own pool caches for the asynchronous backend, so there PyTorch asks for just what it uses.
    caches = torch.cuda.get_allocator_backend() == "native"
    held = torch.cuda.memory_reserved if caches else torch.cuda.memory_allocated
    trainer = Trainer()
    trainer.step()
    mark(held())
    output = trainer.step(batch=48)
    mark(held())
    del output
    torch.cuda.empty_cache()
    mark(held())


def clean() -> None:
    trainer = Trainer()
    trainer.step()
    loader = torch.utils.data.DataLoader(torch.ones(400, 4096), num_workers=2, pin_memory=True)
    for sample in loader:
        sample.cuda(non_blocking=True)
        trainer.step()
        time.sleep(0.01)


def too_much() -> None:
    kept = torch.ones(1 << 26, device="cuda")
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # guilty of asking too much
    except torch.OutOfMemoryError:
        print("caught" if kept.sum().item() == 1 << 26 else "harmed")


def idle() -> None:
    torch.cuda.mem_get_info()  # guilty of a context
    time.sleep(12)


{"steps": steps, "clean": clean, "too-much": too_much, "idle": idle}[sys.argv[1]]()
