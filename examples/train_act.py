"""Trains LeRobot's ACT on packed episodes. It needs the package lerobot.

usage: folder2lmdb my_lerobot_dataset episodes.lmdb --max-side 224
       python train_act.py episodes.lmdb
"""

import argparse

import torch
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors

import stoker
import stoker.lerobot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = ACTConfig(
        chunk_size=50, n_action_steps=50, pretrained_backbone_weights=None, device=device
    )
    meta = stoker.lerobot.Dataset(arguments.dataset).meta
    policy = make_policy(config, ds_meta=meta).train()
    prepare, _ = make_pre_post_processors(config, dataset_stats=meta.stats)
    optimizer = torch.optim.AdamW(policy.parameters(), 1e-4)

    loader = stoker.Loader(
        arguments.dataset,
        batch_size=8,
        window={"action": config.action_delta_indices},
        shuffle=True,
        iterations=arguments.steps,
        dtype="float32",
        device=device,
    )
    for step, batch in enumerate(loader):
        loss, _ = policy(prepare(dict(batch)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
