"""A query's vector in each of the index's vector spaces: the model's, and a pretrained encoder's."""

from typing import NamedTuple

import numpy as np

from docembed.index.encoder_loading import EncoderLoader
from docembed.index.encoders import get_encoder
from docembed.index.storage.snapshot import Snapshot
from docembed.utils.arrays import Flags, Floats

# The weights of the cosine to the query and of the cosine to the top hits, relative to 1 for keywords.
_MODEL_WEIGHTS, _MODEL_WEIGHTS_WITH_ENCODER = (1.5, 2.5), (2.0, 3.0)
_ENCODER_WEIGHT, _ENCODER_FEEDBACK_WEIGHT = 3.0, 1.5
_HALF_COLLECTION_WEIGHT_TOKEN_COUNT = 200_000


class QueryVector(NamedTuple):
    vector: Floats
    passage_vectors: Floats
    embedded_mask: Flags  # the slots whose vector is not zero
    weight: float
    feedback_weight: float
    is_pretrained: bool = False


def compute_collection_weight(snapshot: Snapshot) -> float:
    """From 0 to 1: with an encoder, the factor on the scores that depend on the collection's statistics."""
    token_count = snapshot.get_cached(
        compute_collection_weight, lambda: int(snapshot.passages["length"].sum())
    )
    return token_count / (token_count + _HALF_COLLECTION_WEIGHT_TOKEN_COUNT)


def encode_query(snapshot: Snapshot, keywords: str, sentence: str, has_match: bool) -> list[QueryVector]:
    """The nonzero vectors: the model's of `keywords`, then the encoder's of `sentence`.

    `has_match` is whether the collection has a word of the query.
    """
    query_vectors, record = [], snapshot.facts.encoder
    collection_weight = compute_collection_weight(snapshot) if record else 1
    # Only a provided model can know more words than the collection has.
    if (has_match or snapshot.facts.provided_model_hash) and (model_encoder := get_encoder(snapshot)):
        weight, feedback_weight = (
            min(model_encoder.vector_weight, collection_weight) * weight
            for weight in (_MODEL_WEIGHTS_WITH_ENCODER if record else _MODEL_WEIGHTS)
        )
        if (vector := model_encoder.encode_query(keywords)).any():
            query_vectors.append(
                QueryVector(vector, snapshot.vectors, snapshot.embedded_mask, weight, feedback_weight)
            )
    if record and any(character.isalnum() for character in sentence):
        encoder = snapshot.get_cached(EncoderLoader, EncoderLoader).load(record)
        if (vector := encoder.encode([sentence], "query")[0]).any():
            query_vectors.append(
                QueryVector(
                    vector,
                    snapshot.encoder_vectors,
                    snapshot.encoded_mask,
                    _ENCODER_WEIGHT,
                    collection_weight * _ENCODER_FEEDBACK_WEIGHT,
                    is_pretrained=True,
                )
            )
    return query_vectors


def compute_embedded_mask(query_vectors: list[QueryVector]) -> Flags:
    first, *others = query_vectors
    return first.embedded_mask | others[0].embedded_mask if others else first.embedded_mask


def compute_cosines(query_vectors: list[QueryVector]) -> Floats:
    """For each slot, the weighted mean of its cosines to the query."""
    total_weight = sum(query.weight for query in query_vectors)
    first, *others = (
        query.passage_vectors @ (query.vector * (query.weight / total_weight)) for query in query_vectors
    )
    return np.clip(sum(others, first), -1, 1)
