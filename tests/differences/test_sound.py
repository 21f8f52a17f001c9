"""The sound is the same, shifted, mixed, replaced, muted or added."""

import numpy as np
import pytest

from clipmatch_services.matching.findings import SoundKind
from tests import footage

FILM = footage.shot(1, 6, size=(96, 54))
MUSIC, OTHER = footage.tune(1, 6), footage.tune(2, 6)
MIDDLE = (np.arange(len(MUSIC)) // (2 * footage.SAMPLE_RATE)) == 1  # from 2 s to 4 s


@pytest.fixture(scope="module")
def heard(window, account):
    query = window(FILM, sound=MUSIC)
    return lambda sound: account(query, window(FILM, sound=sound)).sound


@pytest.mark.parametrize("seconds", [0, 0.1, -0.37, 1.2])
def test_shifted_and_quieter_sound_is_the_same(heard, seconds):
    found = heard(np.roll(MUSIC, round(seconds * footage.SAMPLE_RATE)) / 4)
    assert (found.is_heard, found.changes) == (True, ())
    assert found.offset == pytest.approx(seconds, abs=0.011)


@pytest.mark.parametrize(
    ("middle", "kind"), [(OTHER, SoundKind.REPLACED), (MUSIC + OTHER, SoundKind.MIXED), (0, SoundKind.MUTED)]
)
def test_a_change_has_a_kind_a_start_and_an_end(heard, middle, kind):
    found = heard(np.where(MIDDLE, middle, MUSIC))
    assert found.changes == ((pytest.approx((2, 4), abs=0.45), kind),)
    assert found.is_different


def test_other_sound_throughout_has_no_offset(heard):
    assert heard(OTHER) == (True, 0, (((0, 6), SoundKind.REPLACED),))


def test_other_music_with_the_same_beat_is_not_a_mix(window, account):
    beat = np.arange(len(MUSIC)) * 2.5 / footage.SAMPLE_RATE % 1
    one, other = (np.random.default_rng(seed).normal(0, 0.1, len(beat)) * np.exp(-4 * beat) for seed in (1, 2))
    found = account(window(FILM, sound=MUSIC * np.exp(-4 * beat) + one / 9), window(FILM, sound=other)).sound
    assert found == (True, 0, (((0, 6), SoundKind.REPLACED),))


def test_a_silent_side_is_named(window, account, heard):
    silent = window(FILM)
    assert heard(None) == (False, 0, (((0, 6), SoundKind.MUTED),))
    assert account(silent, window(FILM, sound=MUSIC)).sound.changes == (((0, 6), SoundKind.ADDED),)
    assert account(silent, silent).sound == (False, 0, ())


def test_sound_whose_loudness_is_evened_out_is_the_same(window, account):
    swell = 10 ** (np.sin(np.arange(len(MUSIC)) / footage.SAMPLE_RATE * 9) / 2 - 0.5)
    hiss = np.random.default_rng(1).normal(0, 0.1, len(MUSIC))
    assert account(window(FILM, sound=hiss * swell), window(FILM, sound=hiss * swell**0.2)).sound.changes == ()
