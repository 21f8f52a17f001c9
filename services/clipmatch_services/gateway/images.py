"""Adds many still images with one call to each service."""

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import images_pb2 as pb
from clipmatch.v1.features_pb2_grpc import FeaturesServiceStub
from clipmatch.v1.index_pb2 import LookUpVideosRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.segmentation_pb2_grpc import SegmentationServiceStub
from clipmatch_services.common.wiring import Wiring

MAX_IMAGES = 256


def add_images(wiring: Wiring, request: pb.AddImagesRequest) -> pb.AddImagesResponse:
    names = [image.entry.name for image in request.images]
    if len(names) > MAX_IMAGES:
        raise InvalidInputError(f"Add at most {MAX_IMAGES} images at a time.", "TOO_MANY_NAMES")
    if not all(names):
        raise InvalidInputError("An image needs a name.", "NAME_NEEDED")
    index = IndexServiceStub(wiring.channel("index"))
    # Only what has been decoded here may be stored, so any parts that the caller sent are left behind.
    if files := [pb.Image(entry=image.entry, data=image.data) for image in request.images if image.data]:
        segmentation = SegmentationServiceStub(wiring.channel("segmentation"))
        if decoded := segmentation.SegmentImages(pb.SegmentImagesRequest(images=files)).images:
            features = FeaturesServiceStub(wiring.channel("features"))
            described = features.DescribeImages(pb.DescribeImagesRequest(images=decoded)).images
            index.StoreImages(pb.StoreImagesRequest(collection=request.collection, images=described))
    held = index.LookUpVideos(LookUpVideosRequest(collection=request.collection, names=names))
    return pb.AddImagesResponse(videos=held.videos)
