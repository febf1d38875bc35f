"""What later stages read about the cooccurrence artifact, apart from its tables."""

import msgspec


class CooccurrenceMetadata(msgspec.Struct, frozen=True):
    """Totals of the patient records. Each is 0 when the input does not give it."""

    patient_count: int
    max_unlisted_pair_count: int  # Publishers of pair counts omit the pairs at or below some count.
