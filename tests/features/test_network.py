import subprocess
import sys

import numpy as np
import pytest

from clipmatch.errors import PreconditionError
from clipmatch_services.features.fit import fit
from clipmatch_services.features.model import weights
from clipmatch_services.features.model.network import Network
from tests.features import reference


def test_our_graph_gives_the_reference_models_outputs():
    ours = Network(weights.fetch()).feature_maps(reference.picture())
    with np.load(reference.OUTPUTS) as theirs:
        assert len(theirs) == 4
        for stage, expected in zip(ours, theirs.values(), strict=False):
            np.testing.assert_allclose(stage, expected, atol=2e-3)


def test_a_folder_of_weights_serves_offline(tmp_path):
    (tmp_path / weights.FILE_NAME).write_bytes(weights.fetch().read_bytes())
    assert weights.fetch(tmp_path) == tmp_path / weights.FILE_NAME


def test_a_fetched_folder_loads_without_building_the_model_again(tmp_path):
    (tmp_path / weights.FILE_NAME).write_bytes(weights.fetch().read_bytes())
    path = weights.fetch(tmp_path)
    load = "Network(Path(sys.argv[1])); sys.exit('onnx' in sys.modules)"
    imports = "import sys; from pathlib import Path; from clipmatch_services.features.model.network import Network"
    subprocess.run([sys.executable, "-c", f"{imports}; {load}", path], check=True)
    assert sorted(file.suffix for file in tmp_path.iterdir()) == [".onnx", ".safetensors"]


def test_other_weights_are_refused(tmp_path):
    (tmp_path / weights.FILE_NAME).write_bytes(b"something else")
    with pytest.raises(PreconditionError, match="is not the model"):
        weights.fetch(tmp_path)


def test_the_fitted_projection_ignores_what_edits_change():
    random = np.random.default_rng(0)
    features = np.repeat(random.normal(size=(400, 1, 300)), 4, axis=1)
    features += random.normal(size=features.shape) * np.where(np.arange(300) < 30, 20, 0.1)

    def likeness(vectors):
        vectors = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        return (vectors[:, 0] * vectors[:, 1]).sum(axis=1).mean()

    matrix, offset = fit(features)
    assert likeness(features) < 0.1
    assert likeness(features @ matrix + offset) > 0.95
