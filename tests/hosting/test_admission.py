import threading

import pytest

from clipmatch.errors import CancelledError
from clipmatch.rpc.scope import Scope
from clipmatch.v1 import gateway_pb2
from clipmatch_services.hosting import policy
from clipmatch_services.hosting.admission import Lane


def given_up_after(seconds):
    scope = Scope()
    timer = threading.Timer(seconds, scope.cancel)
    timer.daemon = True
    timer.start()
    return scope


def test_a_caller_that_gives_up_waiting_frees_its_place():
    lane = Lane(running=1, waiting=1)
    with lane.turn(Scope()):
        for _ in range(2):
            with pytest.raises(CancelledError), lane.turn(given_up_after(0.05)):
                pytest.fail("it ran beside the first")


def test_a_long_call_stops_holding_up_the_line():
    lane = Lane(running=1, waiting=1, turn_seconds=0.05)
    second = given_up_after(20)
    with lane.turn(Scope()), lane.turn(second):
        assert second.cause is None


def test_every_method_of_the_gateway_has_a_policy():
    assert policy.GATEWAY.keys() == set(gateway_pb2.DESCRIPTOR.services_by_name["GatewayService"].methods_by_name)
    assert {each.lane for each in policy.GATEWAY.values()} <= policy.LANES.keys()
