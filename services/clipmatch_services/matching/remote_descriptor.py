"""Descriptors of the second look's views, from the features service."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.features_pb2 import DescribePicturesRequest
from clipmatch.v1.features_pb2_grpc import FeaturesServiceStub
from clipmatch_services.common import vectors
from clipmatch_services.common.pictures import Picture
from clipmatch_services.common.projection import DIMENSIONS


def describe(features: FeaturesServiceStub, pictures: Sequence[Picture]) -> NDArray[np.float16]:
    jpegs = (cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures)
    return vectors.view(features.DescribePictures(DescribePicturesRequest(jpegs=jpegs)).vectors, DIMENSIONS)
