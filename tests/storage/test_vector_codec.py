"""The stored form of vectors."""

import numpy as np

from rmir.index.records import VECTOR
from rmir.index.vectorizer import Vectorizer
from rmir.storage.migrations.format_1_vectors import VECTOR_RECORD
from rmir.storage.vector_codec import decode_vectors, encode_vectors
from rmir.story import Story


def test_every_field_round_trips_at_every_blob_size():
    rng = np.random.default_rng(0)
    data = rng.integers(1, 256, (1500, VECTOR.itemsize), np.uint8)
    data[np.arange(VECTOR.itemsize) >= np.arange(len(data))[:, None]] = 0
    data[::7] *= rng.random(data[::7].shape) < 0.5
    vectors = data.view(VECTOR)[:, 0]
    blobs = encode_vectors(vectors)
    sizes = set(map(len, blobs))
    assert min(sizes) < VECTOR_RECORD.itemsize < max(sizes)
    decoded = decode_vectors(blobs, len(blobs))
    for name in VECTOR.names:
        assert decoded[name].tobytes() == vectors[name].tobytes(), name


def test_format_1_records_decode_among_current_ones():
    old, new = np.zeros(1, VECTOR_RECORD), np.zeros(1, VECTOR)
    old["neighbor_offsets"], new["neighbor_offsets"] = 19_999, 250_000
    decoded = decode_vectors([*encode_vectors(new), old.tobytes(), *encode_vectors(new)], 5)
    assert decoded["neighbor_offsets"][:, -1].tolist() == [250_000, 19_999, 250_000]


def test_headline_takes_a_fraction_of_the_working_record():
    vectors = Vectorizer().vectorize_stories([Story("s", title="Made-up otters return to canal")])
    assert len(encode_vectors(vectors)[0]) < VECTOR.itemsize / 5
