"""python -m clipmatch_services.features.describe MODEL_FOLDER SOURCE=[NAME]...

Downloads models into a model folder, for a machine or an image that will have no network. No name means the default.
"""

import sys
from pathlib import Path

from clipmatch.descriptions import DEFAULT_MODELS
from clipmatch_services.features.describe.downloads import ModelFiles

if __name__ == "__main__":
    files = ModelFiles(Path(sys.argv[1]))
    for source, _, name in (each.partition("=") for each in sys.argv[2:]):
        print(files.fetch(files.resolve(source, name or DEFAULT_MODELS[source])))
