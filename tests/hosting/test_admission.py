import threading
from contextlib import ExitStack

import pytest

from clipmatch.errors import CancelledError, ExhaustedError
from clipmatch.rpc.scope import Scope
from clipmatch.v1 import gateway_pb2
from clipmatch_services.common.wiring import SERVICES
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.admission import Queue
from clipmatch_services.hosting.host import Host
from clipmatch_services.hosting.interceptor import Call


def call(given_up_after=20, caller=b""):
    scope = Scope()
    timer = threading.Timer(given_up_after, scope.cancel)
    timer.daemon = True
    timer.start()
    return Call("gateway", "Search", {}, scope, None, caller=caller)


def test_a_caller_that_gives_up_waiting_frees_its_place():
    queue = Queue(running=1, waiting=1)
    with queue.turn(call()):
        for _ in range(2):
            with pytest.raises(CancelledError), queue.turn(call(0.05)):
                pytest.fail("it ran beside the first")


def test_a_long_call_stops_holding_up_the_line():
    queue = Queue(running=1, waiting=1, turn_seconds=0.05)
    second = call()
    with queue.turn(call()), queue.turn(second):
        assert second.scope.cause is None


def test_one_token_cannot_take_every_place():
    queue = Queue(running=4, waiting=0)
    with ExitStack() as places:
        for _ in range(3):
            places.enter_context(queue.turn(call(caller=b"greedy")))
        with pytest.raises(ExhaustedError, match="This token"):
            places.enter_context(queue.turn(call(caller=b"greedy")))
        places.enter_context(queue.turn(call(caller=b"other")))


def test_one_token_cannot_take_every_turn():
    queue = Queue(running=2, waiting=6)
    with queue.turn(call(caller=b"greedy")), queue.turn(call(caller=b"greedy")), queue.turn(call(caller=b"other")):
        for caller in (b"greedy", b"other", b"third"):
            with pytest.raises(CancelledError), queue.turn(call(0.05, caller)):
                pytest.fail("the limit no longer holds")


def test_every_method_of_the_gateway_has_a_policy():
    assert policy.GATEWAY.keys() == set(gateway_pb2.DESCRIPTOR.services_by_name["GatewayService"].methods_by_name)
    assert {each.queue for each in policy.GATEWAY.values()} <= policy.QUEUES.keys()


def test_every_grpc_service_is_listed_under_the_service_that_runs_it(tmp_path):
    with Host(str(tmp_path), None, embedded=True) as host:
        running = {handler.service_name(): name for name in SERVICES for handler in host.start(name).handlers}
    assert running == {service: owner for service, owner in policy.OWNERS.items() if owner in SERVICES}
