"""Three ways to learn a network from marks. In each, the query is the first of the liked."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clipmatch_services.common.vectors import Vector, Vectors, unit
from clipmatch_services.matching.similar.rbf import RadialNetwork, squared_distances

# From the liked, the unliked and the descriptor's bandwidth.
Learner = Callable[[Vectors, Vectors, float], RadialNetwork]

_REPULSION = 1.5  # Rocchio's weight for the unliked, if all the marks were such
_PRIOR_MARKS = 4  # a few marks say little of each dimension's spread, so it is drawn toward that of all dimensions
_RBF_DEVIATIONS = 3.0  # the single-class RBF's width
_PUSHES = (0.05, 0.033, 0.017)  # the anti-reinforced learning rate of each pass, which falls to zero
_OVERLAP = 0.85  # a width, as a share of the distance to the next centre
_UNLIKED_SCORE = -0.25  # below that of what is merely far from every mark
_OWN_WIDTH = 0.3  # how far a centre's width is its own, and not the median of all
MIN_WIDTH = 0.1  # of the bandwidth; two liked copies of one picture are no distance apart
_RIDGE = 0.003  # keeps the heights sane where centres nearly coincide


def modified_query(liked: Vectors, unliked: Vectors) -> Vector:
    centre = liked.mean(axis=0)
    if len(unliked):
        centre += _REPULSION * len(unliked) / (len(liked) + len(unliked)) * (centre - unliked.mean(axis=0))
    return unit(centre)


def rocchio(liked: Vectors, unliked: Vectors, bandwidth: float) -> RadialNetwork:
    """Query modification: one centre, moved toward the liked and away from the unliked."""
    return RadialNetwork.around(modified_query(liked, unliked)[None], bandwidth)


def single_class_rbf(liked: Vectors, unliked: Vectors, bandwidth: float) -> RadialNetwork:
    """The same centre, with a Gaussian for each dimension that is as wide as the liked are spread along it."""
    deviations = _deviations(liked, bandwidth)
    usual = deviations.mean()
    moved = rocchio(liked, unliked, bandwidth)
    return replace(moved, widths=np.array([_RBF_DEVIATIONS * usual]), relevance=usual / deviations, separable=True)


def adaptive_network(liked: Vectors, unliked: Vectors, bandwidth: float) -> RadialNetwork:
    """The ARBFN: an elliptic function on each liked item, as wide as the next is far, pushed away by the unliked.

    The chapter gives each function the height 1. Here the unliked get functions too, and the heights are fitted so
    that the liked score 1 and the unliked below 0, which measures better.
    """
    relevance = _deviations(liked, bandwidth) ** -0.5
    relevance /= np.sqrt(np.mean(np.square(relevance)))
    centres = liked.copy()
    for rate in _PUSHES:
        for sample in unliked:
            winner = np.argmin(np.square((centres - sample) * relevance).sum(axis=1))
            centres[winner] -= rate * len(liked) / (len(liked) + len(unliked)) * (sample - centres[winner])
    others = centres if len(centres) > 1 else np.vstack([centres, unliked])
    apart = np.sqrt(squared_distances(centres * relevance, others * relevance))
    np.fill_diagonal(apart, np.inf)
    nearest = np.clip(apart.min(axis=1), MIN_WIDTH * bandwidth, 2)
    usual = np.median(nearest)
    widths = _OVERLAP * np.append(usual + _OWN_WIDTH * (nearest - usual), np.full(len(unliked), usual))
    wanted = np.append(np.ones(len(liked)), np.full(len(unliked), _UNLIKED_SCORE))
    network = RadialNetwork(np.vstack([centres, unliked]), widths, wanted, relevance)
    responses = network.responses(np.vstack([liked, unliked]))
    heights = np.linalg.lstsq(responses + _RIDGE * np.eye(len(wanted)), wanted)[0]
    return replace(network, heights=heights.astype(np.float64))


def _deviations(liked: Vectors, bandwidth: float) -> Vector:
    variances = liked.var(axis=0)
    usual = max(variances.mean(), (MIN_WIDTH * bandwidth) ** 2 / len(variances))
    return np.asarray(np.sqrt((len(liked) * variances + _PRIOR_MARKS * usual) / (len(liked) + _PRIOR_MARKS)))


LEARNERS: dict[str, Learner] = {"arbfn": adaptive_network, "rbf": single_class_rbf, "rocchio": rocchio}
DEFAULT = "arbfn"
