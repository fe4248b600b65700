"""Exact counts made rough, as a person's guesses would be."""

import os
import zlib
from dataclasses import replace

import numpy as np

from roughcount.core.labels import Label, LabelledPhoto


def roughened(
    photo: LabelledPhoto, noise: float, bias: float, guesses: int, seed: int
) -> LabelledPhoto:
    """Each label `guesses` times, without its points."""
    counts = np.array([label.low for label in photo.labels])
    # Seeded by the photo, so that its guesses do not depend on what is converted with it.
    identity = f"{photo.path.name} {photo.size} {round(counts.sum())}"
    generator = np.random.default_rng([seed, zlib.crc32(os.fsencode(identity))])
    factors = generator.uniform(1 - noise, 1 + noise, (len(counts), guesses))
    rough = (counts[:, None] * (1 + bias) * factors).round().tolist()
    labels = tuple(
        Label(guess, guess, label.region, class_name=label.class_name)
        for label, row in zip(photo.labels, rough, strict=True)
        for guess in row
    )
    return replace(photo, labels=labels)
