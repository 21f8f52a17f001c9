"""Made-up descriptors that are distributed like real ones: a Gaussian mixture, drawn in videos, shots and keyframes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

COMPONENTS = 200
_PRIOR_SAMPLES = 2  # how far a component's covariance leans on the pooled one
_SCENES = 40  # components that one video draws its shots from
# Shares of a component's variance. Like views of one shot come out at a cosine of about 0.75.
_SCENE, _SHOT, _VIEW = 0.15, 0.45, 0.4

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Mixture:
    weights: NDArray[np.float64]
    means: Vectors
    roots: Vectors  # of the covariances

    @classmethod
    def fit(cls, real: Vectors) -> "Mixture":
        means, labels = kmeans2(real, COMPONENTS, minit="++", rng=np.random.default_rng(0))
        offsets = real - means[labels]
        pooled = np.cov(offsets, rowvar=False)
        groups = [offsets[labels == component] for component in range(COMPONENTS)]
        covariances = [(group.T @ group + _PRIOR_SAMPLES * pooled) / (len(group) + _PRIOR_SAMPLES) for group in groups]
        roots = np.linalg.cholesky(covariances, upper=True).astype(np.float32)
        return cls(np.array([len(group) for group in groups]) / len(real), means, roots)

    def video(self, shots: NDArray[np.integer], rng: np.random.Generator) -> NDArray[np.float16]:
        """A descriptor for each view of one video, given the number of each view's shot."""

        def noise(rows: int, share: float) -> Vectors:
            # Uniform numbers are far cheaper than normal ones, and as good once the covariance has mixed them.
            return np.float32(np.sqrt(12 * share)) * (rng.random((rows, self.means.shape[1]), np.float32) - 0.5)

        count = int(shots.max()) + 1
        scenes = rng.integers(_SCENES, size=count)[shots]
        draws = noise(_SCENES, _SCENE)[scenes] + noise(count, _SHOT)[shots] + noise(len(shots), _VIEW)
        for scene, component in enumerate(rng.choice(COMPONENTS, _SCENES, p=self.weights)):
            draws[scenes == scene] = draws[scenes == scene] @ self.roots[component] + self.means[component]
        return np.asarray(draws / np.linalg.norm(draws, axis=1, keepdims=True), np.float16)
