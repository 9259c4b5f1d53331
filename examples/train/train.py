"""Learns which way a square moves. Run make_clips.py first, and then this with python or torchrun."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed
from network import FOLDER, WEIGHTS, new_model
from streamd_client.torch import Dataset
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--url", help="of a NATS server on which daemons serve train.yaml; without it, one is started")
parser.add_argument("--checkpoint", type=Path, help="a file to save to now and then, and to resume from")
args = parser.parse_args()

is_distributed, is_first = "RANK" in os.environ, os.environ.get("RANK", "0") == "0"
if is_distributed:
    torch.distributed.init_process_group("gloo")
data = Dataset("train", url=args.url, config=None if args.url else FOLDER / "train.yaml")

torch.manual_seed(0)
model = new_model(len(data.classes))
optimizer = torch.optim.Adam(model.parameters(), 0.005)
parts = {"model": model, "optimizer": optimizer, "data": data}
if args.checkpoint and args.checkpoint.exists():
    for name, state in torch.load(args.checkpoint).items():
        parts[name].load_state_dict(state)
wrapped = nn.parallel.DistributedDataParallel(model) if is_distributed else model

for epoch in range(data.epoch, args.epochs):
    data.set_epoch(epoch)
    losses: list[float] = []
    for clips, labels in data:
        loss = nn.functional.cross_entropy(wrapped(clips), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if args.checkpoint and is_first and len(losses) % 10 == 0:
            partial = args.checkpoint.with_suffix(".partial")
            torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(args.checkpoint)
    if is_first and losses:
        print(f"epoch {epoch}: {len(losses)} batches, loss {sum(losses) / len(losses):.4f}", flush=True)

data.close()
if is_first:
    torch.save(model.state_dict(), WEIGHTS)
if is_distributed:
    torch.distributed.destroy_process_group()
