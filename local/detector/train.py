#!/usr/bin/env python3
"""Trains one of the sound detector's networks, steps/jfakit/features/{sounds,coding}.npz. Needs PyTorch.

The shipped weights come from LibriSpeech's dev-other, test-other and train-clean-100, and from synthetic sounds.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from detector import coding
from detector.scenes import scene
from jfakit.audio.read import decode
from jfakit.devices import Array, spans
from jfakit.features.detector import DILATIONS, RATE
from jfakit.runner.executor import Executor
from jfakit.runner.process import available_cores, tune_process

WIDTH, BATCH, SECONDS_PER_CHAPTER = 80, 32, 180
# By network: its scenes of ten seconds, its epochs, and each output's weight in the loss.
RECIPES = {"sounds": (24_000, 16, (0.2, 1.0, 0.3, 0.3, 0.3, 0.2)), "coding": (7_400, 12, (1.0,))}


def read_chapter(folder: Path) -> Array:
    files = sorted(file for file in folder.iterdir() if file.suffix in (".flac", ".opus"))
    return np.concatenate([decode(str(file), RATE).channel(0) for file in files])[: SECONDS_PER_CHAPTER * RATE]


def make_scenes(network: str, parts: list[Path], count: int) -> tuple[Array, Array]:
    tune_process()
    folders = sorted(folder for part in parts for folder in part.glob("*/*") if folder.is_dir())
    with Executor(available_cores()) as executor:
        chapters = list(executor.map(read_chapter, folders, "chapters"))
        readers = [chapter for chapter in chapters for _ in range(1 + len(chapter) // (40 * RATE))]
        if network == "sounds":
            made = list(executor.map(partial(scene, readers), range(count), "scenes", processes=True))
        else:
            seeds = range(count // coding.GROUP)
            groups = executor.map(partial(coding.scenes, readers), seeds, "scenes", processes=True)
            made = [each for group in groups for each in group]
    cues, labels = zip(*made, strict=True)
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


def train(cues: Array, labels: Array, epochs: int, importance: tuple[float, ...]) -> dict[str, Array]:
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(available_cores())
    weights = {"input": 0.1 * torch.randn(cues.shape[2], WIDTH), "input_bias": torch.zeros(WIDTH)}
    for layer in range(len(DILATIONS)):
        weights |= {f"taps{layer}": 0.03 * torch.randn(3, WIDTH, WIDTH), f"bias{layer}": torch.zeros(WIDTH)}
    weights |= {"output": 0.05 * torch.randn(WIDTH, labels.shape[2]), "output_bias": torch.zeros(labels.shape[2])}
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
            loss = losses.mean(dim=(0, 1)) @ torch.tensor(importance)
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
    parser.add_argument("network", choices=RECIPES)
    parser.add_argument("parts", type=Path, nargs="+", metavar="PART", help="a LibriSpeech folder such as dev-other")
    parser.add_argument("out", type=Path, metavar="OUT", help="the .npz file to write")
    args = parser.parse_args()
    count, epochs, importance = RECIPES[args.network]
    trained: dict[str, Any] = train(*make_scenes(args.network, args.parts, count), epochs, importance)
    np.savez(args.out, **trained)
