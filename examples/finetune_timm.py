"""Fine-tunes a timm model with its own transforms, which Stoker translates into steps.

usage: python finetune_timm.py train.lmdb val.lmdb [--model NAME] [--epochs N]
"""

import argparse

import timm
import torch

import stoker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("val")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--from-scratch", action="store_true", help="download no weights")
    parser.add_argument("--size", type=int, help="the images' side, if not the model's own")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dataset = stoker.Dataset(arguments.train)
    model = timm.create_model(
        arguments.model, pretrained=not arguments.from_scratch, num_classes=len(dataset.classes)
    )
    model = model.to(device)
    config = timm.data.resolve_data_config({"img_size": arguments.size}, model=model)
    training = timm.data.create_transform(
        **config,
        is_training=True,
        scale=(0.5, 1),
        auto_augment="rand-m7-mstd0.5-inc1",
        re_prob=0.25,
        re_mode="pixel",
    )
    train = stoker.Loader(dataset, training, 32, shuffle=True, tail="drop", device=device)
    val = stoker.Loader(arguments.val, timm.data.create_transform(**config), 64, device=device)
    print(train.pipeline)

    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, arguments.epochs * len(train))
    for epoch in range(arguments.epochs):
        model.train()
        for images, labels in train:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.inference_mode():
            right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in val)
        print(f"epoch {epoch}: accuracy {right / len(val.dataset):.3f}")


if __name__ == "__main__":
    main()
