"""Put any model's cosines on the default model's scale, which every threshold and weight was chosen on.

Some models crowd all their vectors into a narrow cone: e5 gives 0.78 to a wrong tool and 0.84 to the right one. So the
direction that all texts share is taken out of each vector, and what is left is multiplied by a gain. Both are measured
when the model loads, on 60 model-written tools and requests that no model was trained on.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from turnout_encoders.search.texts import spell
from turnout_encoders.types import Embedder, Vectors, normalised

# What the default model gives the probes' requests, in the mean: their own tool, and the best of the others.
RIGHT, RIVAL = 0.445, 0.286

_PROBES = Path(__file__).with_name("probes")
_NAME_WEIGHT = 0.6  # beside the description, as in an index
_STEPS, _TOLERANCE = 50, 1.01  # of the search for the least centring that sets the right tool as far apart as ours does
_MAX_CENTRE = 0.999  # in length, so that no vector is left with none
_MAX_GAIN = 4.0  # a model that needs more can't tell the probes apart, and its scores should stay low
_READS_ENGLISH = 0.6  # of the requests find their tool
_READS_OTHERS = 0.35  # of those in Russian and Chinese do


@dataclass(frozen=True, slots=True)
class Scale:
    """What was measured of a model. The defaults are the default model's."""

    centre: Vectors | None = None
    gain: float = 1.0
    reads_english: bool = True
    multilingual: bool = False

    def centred(self, vectors: Vectors) -> Vectors:
        return vectors if self.centre is None else normalised(vectors - self.centre)

    def for_query(self, vector: Vectors) -> Vectors:
        """Return the vector whose products with centred tools are on our scale. Its length is the gain."""
        return vector if self.centre is None else self.gain * self.centred(vector)

    def original(self, vector: Vectors) -> Vectors:
        """Undo `for_query`, and any further gain. What a router learns is stored in the model's own space."""
        direction: Vectors = vector / max(float(vector @ vector) ** 0.5, 1e-12)
        if self.centre is None:
            return direction
        # Follow the direction from the centre to where it meets the unit sphere.
        along = float(self.centre @ direction)
        distance = max(along**2 + 1 - float(self.centre @ self.centre), 0) ** 0.5 - along
        original: Vectors = self.centre + distance * direction
        return original


def measure_scale(query_embedder: Embedder, tool_embedder: Embedder) -> Scale:
    with (_PROBES / "tools.tsv").open(encoding="utf-8") as file:
        probes = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    translated = [number for number, probe in enumerate(probes) if probe["translation"]]
    names = tool_embedder.encode([spell(probe["name"]) for probe in probes])
    descriptions = tool_embedder.encode([probe["description"] for probe in probes])
    requests = query_embedder.encode([probe["request"] for probe in probes])
    translations = query_embedder.encode([probes[number]["translation"] for number in translated])
    small_talk = query_embedder.encode((_PROBES / "small_talk.txt").read_text(encoding="utf-8").splitlines())

    def cosines(queries: Vectors, centre: Vectors) -> Vectors:
        tools = normalised(_NAME_WEIGHT * normalised(names - centre) + normalised(descriptions - centre))
        return normalised(queries - centre) @ tools.T

    def spreads_enough(centre: Vectors) -> bool:
        right, rival = _right_and_rival(cosines(requests, centre))
        return rival <= right * _TOLERANCE * RIVAL / RIGHT

    # Small talk is a third of it, which keeps talk that needs no tool away from all of them.
    shared = np.mean([each.mean(axis=0) for each in (small_talk, requests, np.vstack([names, descriptions]))], axis=0)
    shared *= min(1, _MAX_CENTRE / float(np.linalg.norm(shared)))
    centre = next(filter(spreads_enough, (step / _STEPS * shared for step in range(_STEPS))), shared)
    right, _ = _right_and_rival(found := cosines(requests, centre))
    return Scale(
        centre,
        gain=RIGHT / max(right, RIGHT / _MAX_GAIN),
        reads_english=bool(np.mean(found.argmax(axis=1) == range(len(probes))) >= _READS_ENGLISH),
        multilingual=bool(np.mean(cosines(translations, centre).argmax(axis=1) == translated) >= _READS_OTHERS),
    )


def _right_and_rival(cosines: Vectors) -> tuple[float, float]:
    own = np.eye(len(cosines), dtype=bool)
    return float(cosines[own].mean()), float(np.where(own, -1, cosines).max(axis=1).mean())
