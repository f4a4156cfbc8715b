"""Opens the pickled `TextClassifier` of hitopk 0.1, which held a scikit-learn pipeline."""

from itertools import pairwise
from typing import Any

from sklearn.base import BaseEstimator

from hitopk import _core
from hitopk._training.embedding import centre
from hitopk._training.features import vectorize
from hitopk._training.table import as_texts
from hitopk.serving._encoder import unit
from hitopk.serving._format import Tensors
from hitopk.serving._inputs import Inputs
from hitopk.serving._model import CompiledModel
from hitopk.serving._writer import Stage, decoder_stage, encoder_stage, inputs_stage, linear_stage


class TextFeatures(BaseEstimator):
    """That pipeline's first step. Its `parts_` have keys and tensors as in format 2."""

    def stage(self) -> Stage:
        """Return the same features in today's format."""
        parts, tensors = [], Tensors()
        for number, (keys, old) in enumerate(self.parts_):
            text, starts = old[".terms.text"].tobytes(), old[".terms.starts"].tolist()
            hashes = _core.hash_terms([text[a:b].decode() for a, b in pairwise(starts)])
            new = {name: x for name, x in old.items() if not name.startswith((".terms", ".stop"))}
            new |= {".terms": hashes, ".stop_words": hashes[:0]}
            tensors |= {f"parts.{number}{name}": tensor for name, tensor in new.items()}
            parts.append({"kind": "text", "input": 0} | keys)
        inputs = inputs_stage(Inputs(None, [0], None, ["text"]))
        return inputs.join(Stage({"parts": parts}, tensors))

    def transform(self, X: Any) -> Any:
        return vectorize(self.stage(), as_texts(X))


class Embedding(BaseEstimator):
    """The step beside it, in a model with an encoder."""

    def transform(self, X: Any) -> Any:
        return centre(unit(self.encoder.encode(as_texts(X))), self.mean_)


def migrate_text_classifier(state: dict[str, Any]) -> dict[str, Any]:
    """Return a stored state as it is today. Every weight stays as it was."""
    state = (
        dict.fromkeys(["inputs", "encoder_prompt", "precision", "min_depth"])
        | {"distill": False}
        | state
    )
    if (pipeline := state.pop("pipeline_", None)) is None:
        return state
    (_, features), (_, classifier) = pipeline.steps
    stages, encoder, size = [decoder_stage(classifier.decoder_, classifier.classes_.dtype)], None, 0
    if not isinstance(features, TextFeatures):
        (_, features), (_, embedding) = features.transformer_list
        stages.append(encoder_stage(embedding.fingerprint_, embedding.mean_))
        encoder, size = embedding.encoder, len(embedding.mean_)
    models = [node.as_linear().without_unused() for node in classifier.nodes_]
    stages.append(linear_stage(models, classifier.nodes_, classifier.n_features_in_ - size, size))
    return state | {"_model": CompiledModel(features.stage().join(*stages).pack(), encoder)}
