"""The actions of one step in the order of their proper times: a calendar queue with short linked lists."""

from littlebang.runners.cascade.workspace import FULL, Agenda, Record
from littlebang.runners.jit import inline


@inline
def clear_agenda(state: Record, agenda: Agenda, buckets: int) -> None:
    state.actions, state.bucket, state.buckets = 0, 0, buckets
    state.buckets_per_time = buckets / (state.end - state.begin)
    for bucket in range(buckets):
        agenda.heads[bucket] = -1


@inline
def book(
    state: Record, agenda: Agenda, time: float, first: int, second: int, impact2: float, boost: float
) -> None:
    """Add an action that is not earlier than the last one taken."""
    if state.actions == len(agenda.actions):
        state.status = FULL
        return
    bucket = min(max(int((time - state.begin) * state.buckets_per_time), state.bucket), state.buckets - 1)
    action = agenda.actions[state.actions]
    action.time, action.impact2, action.boost = time, impact2, boost
    action.first, action.second, action.next = first, second, agenda.heads[bucket]
    agenda.heads[bucket] = state.actions
    state.actions += 1


@inline
def take_earliest(state: Record, agenda: Agenda) -> int:
    """Remove the earliest action and return its index, or -1 if none is left."""
    actions, heads = agenda
    while heads[state.bucket] < 0:
        if state.bucket == state.buckets - 1:
            return -1
        state.bucket += 1
    earliest, before = heads[state.bucket], -1
    previous, current = earliest, actions[earliest].next
    while current >= 0:
        if actions[current].time < actions[earliest].time:
            earliest, before = current, previous
        previous, current = current, actions[current].next
    if before < 0:
        heads[state.bucket] = actions[earliest].next
    else:
        actions[before].next = actions[earliest].next
    return earliest
