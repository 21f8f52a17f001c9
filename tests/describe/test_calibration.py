"""How a description's vector becomes a query, with the numbers that are shipped."""

import numpy as np

from clipmatch_services.common.vectors import unit, unpack
from clipmatch_services.features.describe.calibration import fitted, text_query


def test_what_many_descriptions_share_counts_for_less_than_what_sets_one_apart():
    own = fitted()
    common = unit(own.common_axes[-1])
    rare = unit(np.linalg.svd(own.common_axes.astype(np.float32))[2][-1])
    query = text_query("", own.mean_description + common + rare, own.probe, (100, -10))
    [vector] = unpack(query.vector, len(rare))
    assert 0 < vector @ common < 0.7 * (vector @ rare)
