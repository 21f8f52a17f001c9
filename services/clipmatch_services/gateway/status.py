"""The state of the services behind the gateway."""

from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

import clipmatch
from clipmatch.rpc.status import error_of
from clipmatch.v1 import gateway_pb2
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch_services.common.wiring import DEFAULT_COLLECTION, SERVICES, Wiring
from clipmatch_services.gateway.jobs import Jobs

_PATIENCE_SECONDS = 5


def status(wiring: Wiring, jobs: Jobs, collection: str) -> gateway_pb2.GetStatusResponse:
    response = gateway_pb2.GetStatusResponse(version=clipmatch.__version__)
    for job in jobs.running(collection or DEFAULT_COLLECTION):
        response.jobs.add(output=job.work.output, done=job.progress.done, total=job.progress.total)
    for name in SERVICES:
        service = response.services.add(name=name)
        try:
            if name != "gateway":
                health: Any = health_pb2_grpc.HealthStub(wiring.channel(name))
                if (
                    health.Check(health_pb2.HealthCheckRequest(), _PATIENCE_SECONDS).status
                    != health_pb2.HealthCheckResponse.SERVING
                ):
                    service.problem = "It is shutting down."
            if name == "index":
                response.MergeFrom(_totals(IndexServiceStub(wiring.channel(name)), collection))
        except grpc.RpcError as failure:
            service.problem = str(error_of(failure, "it"))
    return response


def _totals(index: IndexServiceStub, collection: str) -> gateway_pb2.GetStatusResponse:
    totals = gateway_pb2.GetStatusResponse()
    request = gateway_pb2.ListVideosRequest(collection=collection, page_size=1000)
    while True:
        page = index.ListVideos(request)
        totals.videos += len(page.videos)
        totals.duration += sum(video.summary.duration for video in page.videos)
        totals.shots += sum(video.summary.shots for video in page.videos)
        if not page.next_page_token:
            return totals
        request.page_token = page.next_page_token
