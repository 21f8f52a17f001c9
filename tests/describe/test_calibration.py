"""How a description's vector becomes a query, with the numbers that are shipped."""

import numpy as np
import pytest

from clipmatch_services.common.vectors import unit, unpack
from clipmatch_services.features.describe.calibration import fitted, text_query


def test_what_many_descriptions_share_counts_for_less_except_in_a_ranking():
    own = fitted()
    common = unit(own.common_axes[-1])
    rare = unit(np.linalg.svd(own.common_axes.astype(np.float32))[2][-1])

    def weight_of_the_common(for_ranking):
        query = text_query("", own.mean_description + common + rare, own.probe, (100, -10), for_ranking)
        [vector] = unpack(query.vector, len(rare))
        return (vector @ common) / (vector @ rare)

    assert 0 < weight_of_the_common(for_ranking=False) < 0.7
    assert weight_of_the_common(for_ranking=True) == pytest.approx(1, abs=0.01)
