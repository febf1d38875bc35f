"""Skip-gram vectors for the tokenizer's vocabulary, trained on the bags' sentences.

The token stream is cut into blocks. All tokens of a block share one sample of negatives, so that the block's
scores are one dense matrix product.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from remapcli.core.logging import track_progress
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.training.checkpoint import TrainerState, load_checkpoint, save_checkpoint

WORD_EMBEDDING_SIZE = 200
EPOCH_COUNT = 3

# The usual word2vec settings.
WINDOW_SIZE = 5
NEGATIVES_PER_CONTEXT = 5
LEARNING_RATE = 0.025
SUBSAMPLING_THRESHOLD = 1e-3
NOISE_EXPONENT = 0.75

BLOCK_LENGTH = 64
NEGATIVES_PER_BLOCK = 32
BLOCKS_PER_STEP = 16
MIN_STEPS_PER_EPOCH = 500  # so that a small corpus gets enough updates
MAX_UPDATES_PER_WORD = 4  # in one step. More are averaged, because their sum would overshoot.

# [BLOCK_LENGTH, BLOCK_LENGTH]: the probability that a window of random size around one token has the other.
_DISTANCES = (torch.arange(BLOCK_LENGTH)[:, None] - torch.arange(BLOCK_LENGTH)).abs()
_WINDOW_WEIGHTS = (1 - (_DISTANCES - 1) / WINDOW_SIZE).clamp(min=0) * (_DISTANCES > 0)


def ensure_word_vectors(inputs: PairInputs, checkpoint_path: Path) -> Tensor:
    """Load the vectors from `checkpoint_path`, or train and save them. All seeds and baselines share them."""
    _, saved_tensors = load_checkpoint(checkpoint_path)
    if saved_tensors:
        return saved_tensors["words"]["vectors"]
    marked = inputs.marked_sentences
    sentences = (token_ids[token_ids >= 0] for token_ids in np.split(marked.ids, marked.offsets[1:-1]))
    distinct_sentences = {token_ids.tobytes(): token_ids for token_ids in sentences}
    vectors = train_word_vectors(list(distinct_sentences.values()), len(inputs.context.tokenizer))
    save_checkpoint(checkpoint_path, TrainerState(), words={"vectors": vectors})
    return vectors


def train_word_vectors(sentences: list[np.ndarray], vocabulary_size: int) -> Tensor:
    """Train skip-gram vectors [vocabulary_size, WORD_EMBEDDING_SIZE] with negative sampling.

    A word that never occurs gets zeros.
    """
    rng = np.random.default_rng(0)
    token_ids = np.concatenate(sentences)
    sentence_indices = np.repeat(np.arange(len(sentences)), [len(sentence) for sentence in sentences])
    counts = np.bincount(token_ids, minlength=vocabulary_size)
    threshold_ratios = SUBSAMPLING_THRESHOLD * len(token_ids) / counts.clip(min=1)
    keep_probabilities = threshold_ratios + threshold_ratios**0.5
    noise_weights = counts**NOISE_EXPONENT
    noise_distribution = noise_weights / noise_weights.sum()
    initial_vectors = (
        rng.uniform(-1, 1, (vocabulary_size, WORD_EMBEDDING_SIZE))
        * (counts > 0)[:, None]
        / WORD_EMBEDDING_SIZE
    )
    input_vectors = torch.from_numpy(initial_vectors).float()
    output_vectors = torch.zeros(vocabulary_size, WORD_EMBEDDING_SIZE)

    for epoch in track_progress(range(EPOCH_COUNT), "word vectors"):
        is_sampled = rng.random(len(token_ids)) < keep_probabilities[token_ids]
        token_blocks = _split_into_blocks(token_ids[is_sampled])
        sentence_blocks = _split_into_blocks(sentence_indices[is_sampled])
        block_count = len(token_blocks)
        negative_ids = rng.choice(vocabulary_size, (block_count, NEGATIVES_PER_BLOCK), p=noise_distribution)
        step_count = max(block_count // BLOCKS_PER_STEP, min(block_count, MIN_STEPS_PER_EPOCH))
        for step, block_indices in enumerate(np.array_split(rng.permutation(block_count), step_count)):
            _update_vectors(
                input_vectors,
                output_vectors,
                token_ids=torch.from_numpy(token_blocks[block_indices]),
                sentence_indices=torch.from_numpy(sentence_blocks[block_indices]),
                negative_ids=torch.from_numpy(negative_ids[block_indices]),
                learning_rate=LEARNING_RATE * (1 - (epoch + step / step_count) / EPOCH_COUNT),
            )
    return input_vectors


def _split_into_blocks(values: np.ndarray) -> np.ndarray:
    """Return int64 [blocks, BLOCK_LENGTH]. The last block is padded from the start of `values`."""
    padded = np.pad(values, (0, -len(values) % BLOCK_LENGTH), "wrap")
    return padded.reshape(-1, BLOCK_LENGTH).astype(np.int64, copy=False)


def _update_vectors(
    input_vectors: Tensor,
    output_vectors: Tensor,
    *,
    token_ids: Tensor,
    sentence_indices: Tensor,
    negative_ids: Tensor,
    learning_rate: float,
) -> None:
    """Take one gradient step in place. The other tensors have one row for each block."""
    context_weights = _WINDOW_WEIGHTS * (sentence_indices[..., None] == sentence_indices[:, None])
    output_ids = torch.cat([token_ids, negative_ids], 1)
    block_inputs = F.embedding(token_ids, input_vectors)
    block_outputs = F.embedding(output_ids, output_vectors)
    probabilities = (block_inputs @ block_outputs.mT).sigmoid()
    positive_probabilities, negative_probabilities = probabilities.split(
        [BLOCK_LENGTH, NEGATIVES_PER_BLOCK], 2
    )
    # The gradient of the log-likelihood with respect to each score.
    positive_gradients = context_weights * (1 - positive_probabilities)
    context_counts = context_weights.sum(2, keepdim=True)
    negative_gradients = (
        -negative_probabilities * context_counts * NEGATIVES_PER_CONTEXT / NEGATIVES_PER_BLOCK
    )
    score_updates = learning_rate * torch.cat([positive_gradients, negative_gradients], 2)
    _add_updates(input_vectors, token_ids, score_updates @ block_outputs)
    _add_updates(output_vectors, output_ids, score_updates.mT @ block_inputs)


def _add_updates(vectors: Tensor, word_ids: Tensor, updates: Tensor) -> None:
    """Add `updates` to the rows `word_ids`, scaled down for words with over `MAX_UPDATES_PER_WORD`."""
    scales = (MAX_UPDATES_PER_WORD / word_ids.flatten().bincount()[word_ids]).clamp(max=1)
    vectors.index_add_(0, word_ids.flatten(), (updates * scales[..., None]).flatten(0, 1))
