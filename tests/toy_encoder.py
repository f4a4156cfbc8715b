"""A small encoder that knows a few synonyms, and texts for it."""

import json
import zlib
from pathlib import Path

import numpy as np

from hitopk import Taxonomy

WORDS = {
    "Health > Nurse": ["nurse", "rn", "midwife", "carer", "matron", "护士"],
    "Health > Doctor": ["doctor", "medic", "gp", "surgeon", "physician", "md"],
    "Fruit > Apple": ["apple", "gala", "fuji", "cox", "russet", "pippin"],
    "Fruit > Pear": ["pear", "bosc", "anjou", "comice", "williams", "nashi"],
    "Nut": ["nut", "pecan", "almond", "cashew", "hazel", "filbert"],
}
TAXONOMY = Taxonomy.from_paths(list(WORDS))
TOPICS = {word: topic for topic, words in enumerate(WORDS.values()) for word in words}


class Topics:
    """A word has an axis for its topic, if it has one, and a little of six more by its hash."""

    max_seq_length = 8

    def __init__(self, noise=0.0):
        self.noise, self.seen = noise, []

    def encode(self, texts, **options):
        self.seen += texts
        vectors = np.zeros((len(texts), len(WORDS) + 6))
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[len(WORDS) + zlib.crc32(word.encode()) % 6] += 0.25
                vector[TOPICS.get(word, 0)] += word in TOPICS
        return vectors + self.noise * np.cos(np.arange(vectors.shape[1]))


def examples(rows=60, seed=0):
    """Return texts and labels. Each has a rare synonym among the first five, and other words."""
    rng = np.random.default_rng(seed)
    labels = [list(WORDS)[row % len(WORDS)] for row in range(rows)]
    fillers = ["".join(rng.choice(list("abcdefgh"), 4)) for _ in labels]
    words = [rng.choice(WORDS[label][:5]) for label in labels]
    return [f"{word} {filler}" for word, filler in zip(words, fillers, strict=True)], labels


class Library:
    """What hitopk uses of sentence-transformers and its cache, over a hub that is a dict."""

    def __init__(self, cache):
        self.hub, self.cache = {"toy/topics": Topics(), "toy/other": Topics(noise=1)}, cache
        self.loads = []

    def SentenceTransformer(self, name, *, local_files_only, trust_remote_code):
        assert not trust_remote_code
        self.loads.append(name)
        if Path(name).is_relative_to(self.cache):
            return self.hub[Path(name).relative_to(self.cache).as_posix()]
        if Path(name).is_dir():
            return Topics()
        if local_files_only or name not in self.hub:
            raise OSError(f"no model {name}")
        (self.cache / name).mkdir(parents=True, exist_ok=True)
        return self.hub[name]

    def try_to_load_from_cache(self, name, file, cache):
        return str(self.cache / name / file) if (self.cache / name).exists() else None


def write_static(folder, layout="model2vec"):
    """Save `Topics` as a static model of word pieces, and return each piece's vector."""
    from safetensors.numpy import save_file

    pieces = ["[UNK]", *TOPICS, *"abcdefgh护士", *(f"##{letter}" for letter in "abcdefghs")]
    unknown = {"id": 0, "content": "[UNK]", "special": True}
    unknown |= dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    normalizer = dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True)
    tokenizer = {
        "version": "1.0",
        # A saved tokenizer may carry settings that the model must ignore.
        "truncation": {
            "max_length": 1,
            "strategy": "LongestFirst",
            "stride": 0,
            "direction": "Right",
        },
        "added_tokens": [unknown],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None} | normalizer,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: number for number, piece in enumerate(pieces)},
        },
    }
    vectors = Topics().encode(pieces).astype(np.float32)
    inner = Path(folder, "" if layout == "model2vec" else "0_StaticEmbedding")
    inner.mkdir(parents=True)
    (inner / "tokenizer.json").write_text(json.dumps(tokenizer))
    if layout == "model2vec":
        (inner / "config.json").write_text('{"model_type": "model2vec"}')
        shuffled = {
            "embeddings": 2 * vectors[::-1].astype(np.float16),
            "weights": np.full(len(pieces), 0.5),
        }
        save_file(
            shuffled | {"mapping": np.arange(len(pieces))[::-1].copy()}, inner / "model.safetensors"
        )
    else:
        modules = [{"path": inner.name, "type": "sentence_transformers.models.StaticEmbedding"}]
        Path(folder, "modules.json").write_text(json.dumps(modules))
        save_file({"embedding.weight": vectors}, inner / "model.safetensors")
    return dict(zip(pieces, vectors, strict=True))
