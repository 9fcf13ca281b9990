"""Trains a small transformer: `train.py BATCH [STACKS]`, where STACKS turns PyTorch's history on.

Answers "steps N" with the median nanoseconds of a step.
"""

import os
import statistics
import sys
import time

print(0, flush=True)  # early, so that several can start at once

import torch  # noqa: E402

if len(sys.argv) > 2:
    torch.cuda.memory._record_memory_history(stacks=sys.argv[2], max_entries=100_000)
layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(int(sys.argv[1]), 128, 512, device="cuda")


def step() -> int:
    began = time.perf_counter_ns()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - began


for _ in range(5):
    step()
# Cores differ in speed by more than is to be measured, so all contenders take turns on one.
core = max(os.sched_getaffinity(0))
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), {core})
for line in sys.stdin:
    print(statistics.median(step() for _ in range(int(line.split()[1]))), flush=True)
