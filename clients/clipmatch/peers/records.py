"""What a search across peers returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from clipmatch.looks import LookAlike
from clipmatch.records import Match, Report

DEFAULT_HOPS, MAX_HOPS = 3, 8


@dataclass(frozen=True)
class Holder:
    peer: str
    video: str  # the file name alone, unless the peer is the server that was asked


@dataclass(frozen=True)
class HeldMatch(Match):
    holders: tuple[Holder, ...]


@dataclass(frozen=True)
class HeldLookAlike(LookAlike):
    """Its score counts the number of holders too."""

    holders: tuple[Holder, ...] = ()


@dataclass(frozen=True)
class Traffic:
    messages: int
    size_bytes: int
    own_bytes: int  # the part that the asked server itself sent and received


@dataclass(frozen=True)
class PeerReport(Report):
    answered: tuple[str, ...]
    problems: Mapping[str, str]  # by peer: slow, unreachable, refused, incompatible, busy or failed
    flooded: bool  # otherwise only a community was asked
    traffic: Traffic
    feedback_traffic: Traffic  # the part of it that the rounds of feedback took
