"""What is in the picture, as a network trained on ImageNet sees it. Nothing else is fitted."""

from clipmatch_services.features.similar import embedding
from clipmatch_services.features.similar.descriptor import Descriptor

DESCRIPTOR = Descriptor(
    version=1,
    size=embedding.SIZE,
    rows=lambda segment: segment.embeddings,
    bandwidth=1.15,
)
