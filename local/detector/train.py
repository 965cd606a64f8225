#!/usr/bin/env python3
"""Trains the sound detector, steps/jfakit/features/detector.npz. Needs PyTorch, which jfakit itself does not.

The shipped weights come from LibriSpeech's dev-other, test-other and train-clean-100, and from synthetic sounds.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from detector.scenes import scene
from jfakit.audio.read import decode
from jfakit.devices import Array, spans
from jfakit.features.detector import DILATIONS, OUTPUTS, RATE
from jfakit.runner.executor import Executor
from jfakit.runner.process import available_cores, tune_process

WIDTH, BATCH, SECONDS_PER_CHAPTER = 80, 32, 180
IMPORTANCE = (0.2, 1, 0.3, 0.3, 0.3, 0.2)  # of each output in the loss


def read_chapter(folder: Path) -> Array:
    files = sorted(file for file in folder.iterdir() if file.suffix in (".flac", ".opus"))
    return np.concatenate([decode(str(file), RATE).channel(0) for file in files])[: SECONDS_PER_CHAPTER * RATE]


def make_scenes(parts: list[Path], count: int) -> tuple[Array, Array]:
    tune_process()
    folders = sorted(folder for part in parts for folder in part.glob("*/*") if folder.is_dir())
    with Executor(available_cores()) as executor:
        chapters = list(executor.map(read_chapter, folders, "chapters"))
        readers = [chapter for chapter in chapters for _ in range(1 + len(chapter) // (40 * RATE))]
        cues, labels = zip(*executor.map(partial(scene, readers), range(count), "scenes", processes=True), strict=True)
    return np.stack(cues), np.stack(labels)


def logits(weights: dict[str, Any], cues: Any) -> Any:
    """jfakit.features.detector's network, on a batch (B, T, n)."""
    from torch.nn import functional

    hidden = cues @ weights["input"] + weights["input_bias"]
    for layer, step in enumerate(DILATIONS):
        kernel = weights[f"taps{layer}"].permute(2, 1, 0)[:, :, None]
        image = hidden.relu().transpose(1, 2)[:, :, None]
        change = functional.conv2d(image, kernel, weights[f"bias{layer}"], padding=(0, step), dilation=(1, step))
        hidden = hidden + change[:, :, 0].transpose(1, 2)
    return hidden.relu() @ weights["output"] + weights["output_bias"]


def train(cues: Array, labels: Array, epochs: int) -> dict[str, Array]:
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(available_cores())
    weights = {"input": 0.1 * torch.randn(cues.shape[2], WIDTH), "input_bias": torch.zeros(WIDTH)}
    for layer in range(len(DILATIONS)):
        weights |= {f"taps{layer}": 0.03 * torch.randn(3, WIDTH, WIDTH), f"bias{layer}": torch.zeros(WIDTH)}
    weights |= {"output": 0.05 * torch.randn(WIDTH, len(OUTPUTS)), "output_bias": torch.zeros(len(OUTPUTS))}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=0.05)
    batches, rng = spans(len(cues), BATCH), np.random.default_rng(0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=epochs * len(batches), pct_start=0.1)
    for epoch in range(epochs):
        order, total = rng.permutation(len(cues)), 0.0
        for part in batches:
            with torch.autocast("cpu", torch.bfloat16):
                found = logits(weights, torch.from_numpy(cues[order[part]]).float())
            wanted = torch.from_numpy(labels[order[part]]).float()
            losses = torch.nn.functional.binary_cross_entropy_with_logits(found.float(), wanted, reduction="none")
            loss = losses.mean(dim=(0, 1)) @ torch.tensor(IMPORTANCE)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1)
            optimiser.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1} of {epochs}: loss {total / len(batches):.4f}", flush=True)
    return {name: each.detach().numpy().astype("float16") for name, each in weights.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=24_000, help="of ten seconds each")
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("parts", type=Path, nargs="+", metavar="PART", help="a LibriSpeech folder such as dev-other")
    parser.add_argument("out", type=Path, metavar="OUT", help="the .npz file to write")
    args = parser.parse_args()
    trained: dict[str, Any] = train(*make_scenes(args.parts, args.scenes), args.epochs)
    np.savez(args.out, **trained)
