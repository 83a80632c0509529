"""Files of tokens, and the steps that make a language model's batches of them."""

import struct

import numpy as np
import pytest
from conftest import run

import stoker
from stoker import steps


def write(path, lists, **others):
    with stoker.Writer(path) as writer:
        for number, tokens in enumerate(lists):
            row = {name: np.asarray(values[number]) for name, values in others.items()}
            writer.add(input_ids=np.asarray(tokens, np.int32), **row)
    return path


def loader_of(path, *recipe, size=4, **options):
    return stoker.Loader(path, list(recipe), size, tensors="numpy", **{"seed": 1, **options})


def joined(batches, name):
    return np.concatenate([batch[name] for batch in batches])


def stored_tokens(path):
    return [one.tolist() for one in stoker.Dataset(path).column("input_ids")]


@pytest.fixture
def documents():
    """Each token is its own place in the stream, from 1."""
    lengths = [7, 0, 1, 90, *np.random.default_rng(0).integers(1, 30, 400)]
    return np.split(np.arange(1, sum(lengths) + 1), np.cumsum(lengths)[:-1])


@pytest.mark.parametrize("given", ["corpus_text_document.idx", "corpus_text_document.bin", ""])
@pytest.mark.parametrize(("dtype", "code"), [("<u2", 8), ("<i4", 4)])
def test_megatrons_documents_are_records(tmp_path, out, dtype, code, given):
    sentences, bounds = [[1, 2], [3], [4, 5, 60000], [7]], [0, 2, 3, 4]
    lengths = np.array(list(map(len, sentences)), "<i4")
    offsets = (np.cumsum(lengths) - lengths).astype("<i8") * np.dtype(dtype).itemsize
    folder = tmp_path / "corpus"
    folder.mkdir()
    np.concatenate(sentences).astype(dtype).tofile(folder / "corpus_text_document.bin")
    head = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(sentences), len(bounds))
    index = head + lengths.tobytes() + offsets.tobytes() + np.array(bounds, "<i8").tobytes()
    (folder / "corpus_text_document.idx").write_bytes(index)
    run("folder2lmdb", folder / given, out)
    assert stored_tokens(out) == [[1, 2, 3], [4, 5, 60000], [7]]
    assert stoker.Dataset(out).record(0)["input_ids"].dtype == dtype

    (folder / "corpus_text_document.bin").write_bytes(b"\1\0\2\0")
    assert "copy both" in run("folder2lmdb", folder / given, out, "--force", status=1).stderr


@pytest.mark.parametrize("kind", ["nanogpt", "wide", "llmc", "nameless"])
def test_a_stream_of_tokens_comes_back_whole(tmp_path, out, kind):
    tokens = np.random.default_rng(0).integers(0, 128_000 if kind == "wide" else 50_257, 30_000)
    content = tokens.astype("<u4" if kind == "wide" else "<u2").tobytes()
    if kind == "llmc":
        content = struct.pack("<3I", 20240520, 1, len(tokens)).ljust(1024, b"\0") + content
    names = {"llmc": "fineweb_train_000001.bin", "nameless": "words.bin"}
    path = tmp_path / "in" / names.get(kind, "train.bin")
    path.parent.mkdir()
    path.write_bytes(content)
    options = ["--format", "tokens16"] if kind == "nameless" else []
    if options:
        assert "tokens16" in run("folder2lmdb", path, out, status=1).stderr
    for source in (path, path.parent):
        run("folder2lmdb", source, out, "--force", *options)
        assert np.array_equal(np.concatenate(stored_tokens(out)), tokens)


def test_nanogpts_splits_are_not_mixed(tmp_path, out):
    for name, first in (("train", 300), ("val", 700)):
        np.arange(first, first + 100, dtype="<u2").tofile(tmp_path / f"{name}.bin")
    assert "--split" in run("folder2lmdb", tmp_path, out, status=2).stderr
    run("folder2lmdb", tmp_path, out, "--split", "val")
    assert stored_tokens(out) == [list(range(700, 800))]


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize("length", [1, 16, 100, 10_000])
def test_windows_cover_each_token_once_with_other_cuts_in_each_epoch(
    out, documents, length, held, monkeypatch
):
    monkeypatch.setenv("STOKER_MEMORY_CACHE_BYTES", "1000000000" if held else "0")
    total = sum(map(len, documents))
    loader = loader_of(write(out, documents), steps.TokenWindows(length), size=64, shuffle=True)
    cuts = set()
    for _ in range(4):
        batches = list(loader)
        tokens, labels = joined(batches, "input_ids"), joined(batches, "labels")
        assert tokens.shape == (-(-total // length), length) and tokens.dtype == np.int64
        assert sorted(tokens[tokens > 0]) == list(range(1, total + 1))
        has_next = (tokens > 0) & (tokens < total)
        assert np.array_equal(labels, np.where(has_next, tokens + 1, -100))
        cuts.add(frozenset(tokens[:, 0]))
    assert len(cuts) > 1 or length == 1
    assert np.array_equal(batches[0][0], batches[0]["input_ids"])
    assert np.array_equal(batches[0][1], batches[0]["labels"])


def test_the_lengths_of_many_documents_come_from_their_column(out):
    documents = np.split(np.arange(600_000), np.arange(1, 600) ** 2)
    batches = list(loader_of(write(out, documents), steps.TokenWindows(1000), size=100))
    assert np.array_equal(joined(batches, "input_ids").ravel(), np.arange(600_000))


def test_windows_in_order_start_at_the_start_and_may_restart_their_positions(out):
    write(out, [[5, 6, 9], [7, 9], [8, 8, 8, 9]])
    [batch] = loader_of(out, steps.TokenWindows(4, shift_labels=False, end_token=9, pad_token=1))
    assert batch["input_ids"].tolist() == [[5, 6, 9, 7], [9, 8, 8, 8], [9, 1, 1, 1]]
    assert batch["labels"].tolist() == [[5, 6, 9, 7], [9, 8, 8, 8], [9, -100, -100, -100]]
    assert batch["position_ids"].tolist() == [[0, 1, 2, 0], [0, 0, 1, 2], [0, 0, 1, 2]]


def test_packs_hold_each_record_whole_and_once(out, documents):
    write(out, documents, labels=[-one for one in documents], kinds=[one % 3 for one in documents])
    found, rows = [], 0
    for batch in loader_of(out, steps.PackTokens(128, others=["kinds"]), shuffle=True):
        rows += len(batch.indices)
        tokens, starts = batch["input_ids"].ravel(), batch["cu_seqlens"]
        assert starts.dtype == np.int32 and starts[0] == 0 and starts[-1] == len(tokens)
        assert np.array_equal(batch["kinds"], batch["input_ids"] % 3)
        for start, end in zip(starts, starts[1:], strict=False):
            piece = tokens[start:end]
            assert batch["position_ids"].ravel()[start:end].tolist() == list(range(len(piece)))
            wanted = [-100, *-piece[1:]] if piece.any() else [-100] * len(piece)
            assert batch["labels"].ravel()[start:end].tolist() == wanted
            found += [piece.tolist()] if piece.any() else []
    assert sorted(found) == [one.tolist() for one in documents if len(one)]
    assert rows <= 1.02 * sum(map(len, documents)) / 128 + 1


def test_what_does_not_fit_a_step_is_refused(out, documents):
    write(out, documents)
    for recipe, options, message in [
        ([steps.PackTokens(64)], {}, "it has 90 tokens"),
        ([steps.TokenWindows(field="text")], {}, "'text'"),
        ([steps.TokenWindows()], {"indices": [1, 2]}, "subset"),
        ([steps.MaskTokens(), steps.TokenWindows()], {}, "first step"),
        ([steps.HorizontalFlip()], {}, "no images"),
    ]:
        with pytest.raises(stoker.UsageError, match=message):
            loader_of(out, *recipe, **options)


def test_lists_are_padded_to_the_batchs_longest(out):
    write(out, [[5, 6, 7], [8]], labels=[[1, 2, 3], [4]])
    [batch] = loader_of(out, steps.FormatTokens(pad_token=2, multiple=4, left=True))
    assert batch["input_ids"].tolist() == [[2, 5, 6, 7], [2, 2, 2, 8]]
    assert batch["labels"].tolist() == [[-100, 1, 2, 3], [-100, -100, -100, 4]]
    assert batch["attention_mask"].tolist() == [[0, 1, 1, 1], [0, 0, 0, 1]]
    [batch] = loader_of(out, steps.FormatTokens(max_length=2))
    assert batch["input_ids"].tolist() == [[5, 6], [8, 0]]


@pytest.mark.parametrize("first", [steps.TokenWindows(16), steps.PackTokens(128), None])
def test_a_run_resumes_exactly_on_other_ranks(out, documents, first):
    write(out, documents)
    recipe = [*([first] if first else []), steps.MaskTokens(special_tokens=[])]

    def rows_of(batches):
        return [tuple(row[row != 0]) for batch in batches for row in batch["input_ids"]]

    options = {"shuffle": True, "tail": "exact"}
    whole = loader_of(out, *recipe, size=6, **options)
    whole.set_epoch(3)
    batches = iter(whole)
    next(batches), next(batches)
    state = whole.state_dict()
    rest = []
    for rank in range(3):
        part = loader_of(out, *recipe, size=2, rank=rank, world_size=3, **options)
        part.load_state_dict(state)
        rest += rows_of(part)
    assert sorted(rest) == sorted(rows_of(batches))


def test_masking_agrees_with_hugging_faces_collator(out, tmp_path, torch):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{n}" for n in range(995))]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    draws = np.random.default_rng(0)
    rows = [[2, *draws.integers(5, 1000, draws.integers(20, 100)), 3] for _ in range(2000)]
    theirs = transformers.DataCollatorForLanguageModeling(tokenizer)(rows)
    masking = steps.MaskTokens(4, 1000, special_tokens=list(range(5)))
    loader = loader_of(write(out, rows), masking, steps.FormatTokens(), size=len(rows))

    def figures_of(batch):
        tokens, labels = np.asarray(batch["input_ids"]), np.asarray(batch["labels"])
        chosen = labels != -100
        original = np.where(chosen, labels, tokens)
        assert [row[row > 0].tolist() for row in original] == rows and labels[chosen].min() >= 5
        drawn = tokens[chosen & (tokens != 4) & (tokens != labels)]
        shares = chosen.sum(1) / (original >= 5).sum(1)
        kinds = [(tokens[chosen] == 4).mean(), (tokens == labels)[chosen].mean()]
        return [shares.mean(), shares.std(), *kinds, drawn.mean() / 2000, drawn.std() / 2000]

    [one], [other] = loader, loader
    assert np.allclose(figures_of(one), figures_of(theirs), rtol=0.06)
    assert not np.array_equal(one["labels"], other["labels"])


def test_berts_own_count_and_whole_words(out):
    write(out, [[101, *[500, 7, 7, 600] * 10, 102]] * 200)
    [batch] = loader_of(out, steps.MaskTokens(max_count=20), size=200)
    assert set((batch["labels"] != -100).sum(1)) == {6}
    [batch] = loader_of(out, steps.MaskTokens(continuations=[7]), size=200)
    words = (batch["labels"][:, 1:-1] != -100).reshape(-1, 4)
    assert set(words[:, :3].sum(1)) == {0, 3}


def test_the_trainer_takes_windows_but_does_not_shift_twice(out, documents, tmp_path):
    transformers = pytest.importorskip("transformers")
    from stoker.huggingface import Trainer

    write(out, [one % 10 for one in documents])
    config = transformers.GPT2Config(vocab_size=10, n_embd=16, n_layer=1, n_head=1)
    quiet = dict(report_to=[], disable_tqdm=True, use_cpu=True, save_strategy="no")
    arguments = transformers.TrainingArguments(tmp_path, max_steps=40, learning_rate=0.03, **quiet)

    def train(step):
        loader = stoker.Loader(out, [step], 8, shuffle=True)
        model = transformers.GPT2LMHeadModel(config)
        return Trainer(model, arguments, train_dataset=loader).train().training_loss

    assert train(steps.TokenWindows(16, shift_labels=False)) < 1.2
    with pytest.raises(stoker.UsageError, match="shift_labels=False"):
        train(steps.TokenWindows(16))
