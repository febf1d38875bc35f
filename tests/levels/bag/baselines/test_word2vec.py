import numpy as np

from remapcli.levels.bag.baselines.word2vec import train_word_vectors

TOPIC_COUNT = 4
WORDS_PER_TOPIC = 100
WORD_COUNT = TOPIC_COUNT * WORDS_PER_TOPIC


def test_word2vec_is_deterministic_and_clusters_words_with_same_contexts():
    rng = np.random.default_rng(0)
    sentences = [
        rng.integers(WORDS_PER_TOPIC, size=12) + WORDS_PER_TOPIC * (index % TOPIC_COUNT)
        for index in range(4000)
    ]
    vocabulary_size = WORD_COUNT + 1  # The last word is in no sentence.
    vectors = train_word_vectors(sentences, vocabulary_size)
    assert not vectors[WORD_COUNT].any()
    correlations = np.corrcoef(vectors[:WORD_COUNT]) - np.eye(WORD_COUNT)
    topics = np.arange(WORD_COUNT) // WORDS_PER_TOPIC
    assert np.array_equal(topics[correlations.argmax(1)], topics)
    assert vectors.equal(train_word_vectors(sentences, vocabulary_size))
