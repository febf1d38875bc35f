"""A random forest over each sentence's TF-IDF vector, with a majority vote over the bag."""

import numpy as np
import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer

from remapcli.levels.bag.baselines.base import BaselineContext
from remapcli.levels.bag.baselines.voting import aggregate_votes
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.modeling.base import ViewLogits


class ForestBaseline:
    """A sentence classifier that predicts relations from the first mention to the second."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._vectorizer = TfidfVectorizer(
            stop_words="english", ngram_range=(1, 3), max_features=40_000, dtype=np.float32
        )
        # On 0/1 labels, squared error gives the same splits as Gini, and a leaf's mean is a probability.
        self._forest = RandomForestRegressor(
            n_estimators=100,
            max_features="sqrt",
            min_samples_leaf=2,
            random_state=seed,
            n_jobs=torch.get_num_threads(),
        )

    def fit(self, dataset: BagDataset) -> None:
        """Fit on the fully labelled pairs of the first epoch. Each sentence gets its pair's labels."""
        inputs = dataset.inputs
        rng = np.random.default_rng(self._seed)
        rows = np.concatenate(dataset.sample_batches(0, len(dataset.labels), rng))
        rows = rows[dataset.label_mask[rows].all(axis=1)]
        max_sentences = inputs.context.settings.text.max_sentences
        sentence_rows, bag_indices = inputs.select_sentences(rows, rng, max_sentences)
        features = self._vectorizer.fit_transform(inputs.bags["text"].take(sentence_rows).to_pylist())
        pair_rows = rows[bag_indices]
        labels = _reorient_relations(dataset.labels[pair_rows], inputs, sentence_rows, pair_rows)
        self._forest.fit(features, labels if labels.shape[1] > 1 else labels.ravel())

    def compute_logits(self, inputs: PairInputs, rows: np.ndarray) -> ViewLogits:
        """Return text logits [rows, relations], with NaN for a pair without sentences."""
        sentence_rows, bag_indices = inputs.select_sentences(rows)
        probabilities = np.zeros((len(sentence_rows), len(inputs.context.schema)))
        if len(sentence_rows):
            features = self._vectorizer.transform(inputs.bags["text"].take(sentence_rows).to_pylist())
            probabilities = self._forest.predict(features).reshape(probabilities.shape)
            probabilities = _reorient_relations(probabilities, inputs, sentence_rows, rows[bag_indices])
        logits = aggregate_votes(
            torch.from_numpy(probabilities), torch.from_numpy(bag_indices), len(rows)
        ).numpy()
        return {"text": np.where(inputs.has_evidence(rows, "text")[:, None], logits, np.nan)}


def train_forest(context: BaselineContext) -> ForestBaseline:
    """Train the random forest baseline."""
    baseline = ForestBaseline(context.dataset.inputs.context.settings.train.seed)
    baseline.fit(context.dataset)
    return baseline


def _reorient_relations(
    values: np.ndarray, inputs: PairInputs, sentence_rows: np.ndarray, pair_rows: np.ndarray
) -> np.ndarray:
    """Convert [sentences, relations] from the pair's order to the order of mention, or back."""
    head_starts = inputs.bags["head_start"].to_numpy()[sentence_rows]
    tail_starts = inputs.bags["tail_start"].to_numpy()[sentence_rows]
    is_head_first = (head_starts < tail_starts) != inputs.is_flipped[pair_rows]
    return np.where(is_head_first[:, None], values, values[:, inputs.context.schema.inverse_indices])
