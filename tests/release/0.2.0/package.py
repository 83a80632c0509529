"""Written against Stoker 0.2.0. It runs in an empty folder, and must print package.txt."""

import pickle

import numpy as np

import stoker
from stoker import steps

# These were saved after the first batch of the two loaders in resume().
SAVED = [
    {
        "stoker_checkpoint": 1,
        "epoch": 0,
        "position": 2,
        "iteration": 1,
        "seed": "0",
        "dataset": "6132508640980877239",
        "order": "5256909091676329384",
        "lanes": 0,
        "block_records": 0,
        "bucket_samples": 0,
        "selection": "15837895306338609027",
    },
    {
        "stoker_checkpoint": 1,
        "epoch": 0,
        "position": 3,
        "iteration": 1,
        "seed": "0",
        "dataset": "6132508640980877239",
        "order": "6581858467119403778",
        "lanes": 0,
        "block_records": 0,
        "bucket_samples": 3,
    },
]


def show(name, batches):
    print(name, [(batch.indices, batch.images.shape[3]) for batch in batches])


def make(pipeline="decode", batch_size=1, **options):
    return stoker.Loader("a.lmdb", pipeline, batch_size, tensors="numpy", **options)


def resume():
    chosen = make("decode", 2, shuffle=True)
    chosen.set_indices([1, 3, 5, 6])
    buckets = make([steps.FitBucket()], 3, shuffle=True, bucket_sizes=[(8, 6), (4, 6)])
    for loader, state in zip((chosen, buckets), SAVED, strict=True):
        loader.load_state_dict(state)
        show("resumed", loader)


def drop_and_note(image, record, rng):
    record.keep_boxes([1])
    record["layers"] = len(record.layers)
    return 255 - image


with stoker.Writer("a.lmdb", classes=["cat", "dog"], layers=["depth"], fast=True) as writer:
    for i in range(8):
        size = (24, 16 if i % 2 else 32)
        writer.add(
            image=np.full((*size, 3), 20 * i, np.uint8),
            depth=np.full(size, 1.5, np.float32),
            label=i % 2,
            boxes=[[2, 4, 10, 20], [0, 0, 4, 4]],
            box_labels=[0, 1],
        )
arrays = np.zeros((4, 8, 8, 3), np.uint8), np.array([0, 1, 1, 0])
summary = stoker.pack(arrays, "b.lmdb", classes=["a", "b"], keep_classes=["b"], progress=False)
print(summary.records, summary.left_out, summary.unread)

dataset = stoker.Dataset("a.lmdb", read_timeout=60)
wide = dataset.filter(lambda record: record["width"] > 20 and record.index > 0)
print(wide.keys, dataset.column("width").tolist(), wide.with_labels(["dog", "cat", "dog"]).targets)
print(
    dataset.with_classes({"dog": "pet"}).classes,
    stoker.decode_samples(wide.record(0)["depth"]).max(),
)
image, label = stoker.Dataset("a.lmdb", pipeline=[steps.Resize(8, 6, "bicubic")])[3]
print(image.size, label)
found = pickle.loads(pickle.dumps(stoker.stats(wide, against=dataset)))
print(found.class_counts, [(one.kind, one.originals) for one in found.problems])

loader = make("decode", 2, shuffle=True)
loader.set_pipeline(stoker.Pipeline("imagenet-eval", size=8))
loader.set_batches([[7], [0, 2, 4]])
show("batches", loader)
loader.reset_selection()
show("all", loader)
show("sampler", make(batch_sampler=[[5, 1], [2]]))
resume()

recipe = stoker.Pipeline([steps.HorizontalFlip(), stoker.custom(drop_and_note)])
batch = next(iter(make(recipe.with_changes("horizontal_flip", probability=1))))
print(batch.images.max(), batch["depth"].shape, batch["layers"].tolist(), "boxes" in batch)
print(batch["boxes"].tolist(), batch.placements[0].to_source(keypoints=[[1, 2]]).tolist())

timer = stoker.StepTimer("cpu")
timer.lap("forward")
print(timer.figures("forward").count, issubclass(stoker.ReadError, stoker.DataError))
