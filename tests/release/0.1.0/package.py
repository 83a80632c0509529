"""Written against Stoker 0.1.0. It runs in an empty folder, and must print package.txt."""

import json
import pickle

import numpy as np

import stoker


def show(name, batches):
    print(name, [(batch.epoch, batch.indices) for batch in batches])


fields = [stoker.Field("note", "text", optional=True)]
with stoker.Writer("a.lmdb", fields, classes=["cat", "dog"]) as writer:
    for i in range(10):
        image = np.full((24, 32, 3), 20 * i, np.uint8)
        writer.add(image=image, label=i % 2, boxes=[[2, 4, 10, 20]], box_labels=[1], ids=[i, 0])
print(len(writer), stoker.pack("a.lmdb", "b.lmdb", shuffle=True).records)

dataset = stoker.Dataset("a.lmdb", lambda image: image.size, str)
dataset.transform = np.shape
dataset.targets = np.array(dataset.targets)
print(dataset[3], dataset.class_to_idx, dataset.fields, dataset.record("7")["ids"].tolist())
dataset = pickle.loads(pickle.dumps(stoker.Dataset(["a.lmdb", "b.lmdb"]).subset(range(10))))
print(dataset.targets, [len(part) for part in dataset.split([0.7, 0.3])])


class Counting(stoker.Loader):
    def __init__(self, dataset, batch_size, **options):
        steps = [stoker.step("resize", width=16, height=12)]
        super().__init__(dataset, steps, batch_size, tensors="numpy", **options)
        self.dataset, self.batch_size, self.device = dataset, batch_size, "mine"


loader = Counting(dataset, 4, shuffle=True, seed=7, distributed=False)
print(len(loader), loader.batch_size, len(loader.dataset), loader.pipeline.steps)
show("whole", loader)
show("left", [next(iter(loader))])
state = json.loads(json.dumps(loader.state_dict()))
kept = iter(loader)
show("kept", [next(kept)])
show("after", loader)
show("again", loader)
loader.load_state_dict(state)
show("restored", loader)
loader.set_epoch(9)
show(f"set {loader.epoch}", loader)

counted = Counting(dataset, 4, iterations=range(1, 5))
show("first", [next(iter(counted))])
show("later", counted)
show("rank", Counting(dataset, 3, rank=2, world_size=3))

batch = next(iter(Counting(dataset, 2, indices=np.array([5, 1]), keep_records=True)))
images, labels = batch
print(images.shape, images.dtype, images[0].max(), labels.tolist(), batch[1] is batch["label"])
print(batch["boxes"].tolist(), batch.records[0]["key"], batch.placements[0].source_width)

for work in (lambda: stoker.Dataset("absent.lmdb"), lambda: stoker.Loader("a.lmdb", "absent")):
    try:
        work()
    except stoker.Error as error:
        print(type(error).__name__)
