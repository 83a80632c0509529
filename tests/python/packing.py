"""Packing from Python, with what comes of it."""

import warnings

import numpy as np

import stoker


def packed(source, out, **options):
    """The records, the classes and the text of the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stoker.pack(source, out, overwrite=True, progress=False, **options)
    dataset = stoker.Dataset(out)
    records = [dataset.record(i) for i in range(len(dataset))]
    return records, dataset.classes, "\n".join(str(one.message) for one in caught)


def column(records, name):
    return [np.asarray(record[name]).tolist() for record in records]


def records_of(path):
    """They can be compared with ==."""
    dataset = stoker.Dataset(path)
    return [
        {name: getattr(value, "tolist", lambda one=value: one)() for name, value in record.items()}
        for record in map(dataset.record, range(len(dataset)))
    ]
