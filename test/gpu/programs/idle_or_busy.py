"""Holds 512 MiB until stdin ends. With "busy" it multiplies meanwhile, and allocates nothing."""

import select
import sys

import torch

left = torch.ones(8192, 8192, device="cuda")
product = left @ left
torch.cuda.synchronize()
print("ready", flush=True)
while sys.argv[1] == "busy" and not select.select([sys.stdin], [], [], 0)[0]:
    torch.mm(left, left, out=product)
    torch.cuda.synchronize()
sys.stdin.read()
