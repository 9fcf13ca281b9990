"""Trains a small transformer. Answers "steps N" with the median nanoseconds of a step."""

import statistics
import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(32, 128, 512, device="cuda")


def step() -> int:
    began = time.perf_counter_ns()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - began


print(0, flush=True)
for line in sys.stdin:
    print(statistics.median(step() for _ in range(int(line.split()[1]))), flush=True)
