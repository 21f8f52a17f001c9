"""The state of the services behind the gateway."""

from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

import clipmatch
from clipmatch.rpc.status import error_of
from clipmatch.v1 import gateway_pb2
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch_services.common.collection_names import group_of, items
from clipmatch_services.common.wiring import SERVICES, Wiring, index_of
from clipmatch_services.gateway.jobs import Jobs

_PATIENCE_SECONDS = 5


def status(wiring: Wiring, jobs: Jobs, selector: str) -> gateway_pb2.GetStatusResponse:
    response = gateway_pb2.GetStatusResponse(version=clipmatch.__version__)
    groups = {collection: group_of(collection, wiring.index_groups) for collection in items(selector)}
    for job in (job for collection in groups for job in jobs.running(collection)):
        response.jobs.add(
            output=job.work.output, done=job.progress.done, total=job.progress.total, seconds_left=job.seconds_left
        )
    for name in dict.fromkeys([*SERVICES, *wiring.indexes]):
        service = response.services.add(name=name)
        try:
            if name != "gateway":
                health: Any = health_pb2_grpc.HealthStub(wiring.channel(name))
                if (
                    health.Check(health_pb2.HealthCheckRequest(), _PATIENCE_SECONDS).status
                    != health_pb2.HealthCheckResponse.SERVING
                ):
                    service.problem = "It is shutting down."
            for collection, group in groups.items():
                if name == (index_of(group) if group else "index"):
                    _count(IndexServiceStub(wiring.channel(name)), collection, response)
        except grpc.RpcError as failure:
            service.problem = str(error_of(failure, "it"))
    return response


def _count(index: IndexServiceStub, collection: str, totals: gateway_pb2.GetStatusResponse) -> None:
    request = gateway_pb2.ListVideosRequest(collection=collection, page_size=1000)
    while True:
        page = index.ListVideos(request)
        totals.videos += len(page.videos)
        totals.duration += sum(video.summary.duration for video in page.videos)
        totals.shots += sum(video.summary.shots for video in page.videos)
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token
