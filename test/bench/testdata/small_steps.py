"""Trains at batch 1, where launches bound a step. An argument turns PyTorch's history on, with those stacks."""

import statistics
import sys
import time

print(0, flush=True)  # early, so that several can start at once

import torch  # noqa: E402

if len(sys.argv) > 1:
    torch.cuda.memory._record_memory_history(stacks=sys.argv[1], max_entries=100_000)
layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(1, 128, 512, device="cuda")


def step() -> int:
    began = time.perf_counter_ns()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - began


for _ in range(5):
    step()
for line in sys.stdin:
    print(statistics.median(step() for _ in range(int(line.split()[1]))), flush=True)
