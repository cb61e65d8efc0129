"""What the load of a run is counted in, and the seconds in which it climbs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.readers.ramps.profile import Profile

USERS, OFFERED, UNDER_WAY = "users", "offered_per_s", "under_way"

SHORTEST_RISE_S = 15
_LEAST_GROWTH = 2  # the heaviest load over the lightest
_LEAST_LEVELS = 3
_LEAST_BETWEEN = 0.2  # the share of a rise that is spent well between its ends
_TOP = 0.9  # from this share of its top on, a load has arrived
_NOISY_HOLD = 0.7  # a count of requests holds until it stays below this share of its peak
_STILL_RISING = 1.15
# A load that rises again after a fall to this share belongs to another run. Requests are noisy.
_FALL = {USERS: 0.8, OFFERED: 1 / 3, UNDER_WAY: 1 / 3}
_BLOCKS = 40  # in which a noisy load is smoothed
_SHORTEST_PAUSE_S, _MISSED_IN_PAUSE = 3, 20  # requests
_SECONDS_OF_EVIDENCE = 3
_MOST_TURNS = 6  # of a planned count of users


class Climb(NamedTuple):
    """The part of a run in which the load rises, and then holds.

    Attributes
    ----------
    x : {"users", "offered_per_s", "under_way"}
        What the load counts: users, the requests sent or dropped in a second, or those under way.
    places, load : numpy.ndarray
        Each second's place in the profile, and its load.
    rise_s : int
        How many of those seconds come before the load has arrived at its top.
    others : int
        How many more climbs the log has.
    """

    x: str
    places: np.ndarray
    load: np.ndarray
    rise_s: int
    others: int = 0

    @property
    def rising_share(self) -> float:
        """The share of the time in which the load rises."""
        return self.rise_s / len(self.places)


def find_climb(profile: Profile) -> Climb | None:
    """Return the run's climb, counted in users if they were planned and else in requests.

    The requests offered are the load as long as they keep rising. Where they stall with the server,
    as in a closed loop, those under way take their place.
    """
    places = _outside_pauses(profile)
    if len(places) <= SHORTEST_RISE_S:
        return None
    is_open_loop = np.count_nonzero(profile.dropped) >= _SECONDS_OF_EVIDENCE
    if not is_open_loop and _has_planned_users(profile):
        users = _carried_forward(profile.users)[places]
        by_users = _highest_climb(USERS, places, users, trend=users)
        if by_users:
            return by_users

    offered = (profile.sent + profile.dropped)[places]
    by_offer = _highest_climb(OFFERED, places, offered, trend=_smoothed(offered))
    if is_open_loop or by_offer is None:
        return by_offer
    under_way = _smoothed(profile.waited_s[places])
    by_waiting = _highest_climb(UNDER_WAY, places, under_way, trend=under_way)
    if by_waiting is None:  # the rate rose because the server got quicker
        return None
    while_waiting_rises = np.isin(places, by_waiting.places[: by_waiting.rise_s])
    return by_offer if _rises_to_the_end(offered[while_waiting_rises]) else by_waiting


def _rises_to_the_end(offered: np.ndarray) -> bool:
    """Return whether the last quarter of these seconds offers clearly more than the one before."""
    *_, third, last = np.array_split(offered, 4)
    return bool(last.mean() > _STILL_RISING * third.mean())


def _outside_pauses(profile: Profile) -> np.ndarray:
    """Return the places of whole seconds in which the tool ran. A stalled server makes no pause."""
    has_waiting = np.cumsum(profile.sent - profile.ended) > 0
    is_active = has_waiting | (profile.sent + profile.ended > 0) | (profile.users > 0)
    active = np.flatnonzero(is_active)
    is_kept = np.zeros(len(is_active), bool)
    if len(active):
        is_kept[active[0] + 1 : active[-1]] = True
    for gap in np.flatnonzero(np.diff(active) > _SHORTEST_PAUSE_S):
        last, following = active[gap], active[gap + 1]
        rate = profile.ended[max(last - 10, 0) : last + 1].mean()
        if rate * (following - last) > _MISSED_IN_PAUSE:  # too many for users who think
            is_kept[last : following + 1] = False
    return np.flatnonzero(is_kept)


def _has_planned_users(profile: Profile) -> bool:
    """Return whether the users follow a plan. An open loop takes as many as the moment needs."""
    counted = profile.users[~np.isnan(profile.users)]
    moves = np.sign(np.diff(counted))
    turns = np.count_nonzero(np.diff(moves[moves != 0]))
    sent_by_nobody = int(np.count_nonzero((profile.users == 0) & (profile.sent > 0)))
    is_restless = turns > max(_MOST_TURNS, len(counted) / 10)
    return len(counted) > 0 and not is_restless and sent_by_nobody <= _SECONDS_OF_EVIDENCE


def _carried_forward(values: np.ndarray) -> np.ndarray:
    """Return the values with each NaN replaced by the last number, or at the start by the first."""
    known = np.flatnonzero(~np.isnan(values))
    latest = np.searchsorted(known, np.arange(len(values)), side="right") - 1
    return np.asarray(values[known[np.maximum(latest, 0)]])


def _smoothed(values: np.ndarray) -> np.ndarray:
    """Return a line through the running median of the means of blocks, which no stall moves."""
    blocks = np.array_split(np.arange(len(values)), min(_BLOCKS, len(values) // 2))
    means = np.array([values[block].mean() for block in blocks])
    medians = np.median(sliding_window_view(np.pad(means, 1, mode="edge"), 3), axis=1)
    return np.asarray(np.interp(np.arange(len(values)), [each.mean() for each in blocks], medians))


def _highest_climb(x: str, places: np.ndarray, load: np.ndarray, trend: np.ndarray) -> Climb | None:
    """Return the last of the climbs that get highest. Levels with rests between make one climb."""
    stretches = np.split(np.arange(len(load)), list(_restarts(trend, _FALL[x])))
    found = [_climb(x, places[part], load[part], trend[part]) for part in stretches]
    climbs = [climb for climb in found if climb]
    if not climbs:
        return _climb(x, places, load, trend)
    heaviest = max(climb.load.max() for climb in climbs)
    chosen = [climb for climb in climbs if climb.load.max() >= _TOP * heaviest][-1]
    return chosen._replace(others=len(climbs) - 1)


def _restarts(trend: np.ndarray, fall: float) -> Iterator[int]:
    """Yield each place from which the load rises anew after a fall."""
    peak, least_peak = 0.0, trend.max() / 4
    for place in np.flatnonzero(np.diff(trend)):
        peak = max(peak, trend[place])
        has_fallen = peak >= least_peak and trend[place] < fall * peak
        if has_fallen and trend[place + 1] > trend[place]:
            yield int(place)
            peak = 0.0


def _climb(x: str, places: np.ndarray, load: np.ndarray, trend: np.ndarray) -> Climb | None:
    """Return the seconds until the load comes down, less its dips; None unless they are a climb."""
    if not len(load) or not trend.max() > 0:
        return None
    near_peak = trend >= (1 if x == USERS else _NOISY_HOLD) * trend.max()
    is_before_descent = np.arange(len(load)) <= np.flatnonzero(near_peak)[-1]
    is_in_dip = trend < _FALL[x] * np.maximum.accumulate(trend)
    is_kept = is_before_descent & ~is_in_dip & (trend > 0)
    trend = trend[is_kept]
    mean_of_rest = np.cumsum(trend[::-1])[::-1] / np.arange(len(trend), 0, -1)
    top = trend.max() if x == USERS else mean_of_rest  # since noise has a peak of its own
    rise_s = int(np.argmax(trend >= _TOP * top))
    if rise_s < SHORTEST_RISE_S or len(np.unique(trend)) < _LEAST_LEVELS:
        return None
    # A run that starts with a rush and then creeps up has no climb.
    early = trend[min(rise_s // 5, SHORTEST_RISE_S)]
    if trend.max() < _LEAST_GROWTH * early:
        return None
    way_up = (trend[:rise_s] - early) / (trend.max() - early)
    if x == OFFERED and np.mean(np.abs(way_up - 0.5) < 0.35) < _LEAST_BETWEEN:  # a single leap
        return None
    return Climb(x, places[is_kept], load[is_kept], rise_s)
