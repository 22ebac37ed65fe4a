"""Take a lazy state apart into where it starts and the circuits that follow, and put it together again."""

from collections.abc import Sequence

from ketformer.circuit.states import Evolved, State


def unwound(state: State) -> tuple[State, list[Evolved]]:
    """Where a state starts from, and the circuits that are then applied, in order."""
    later = list[Evolved]()
    while isinstance(state, Evolved) and state.initial is not None:
        later.insert(0, state)
        state = state.initial
    return state, later


def rewound(start: State, later: Sequence[Evolved]) -> State:
    for stage in later:
        start = start.then(stage.circuit, *stage.angles)
    return start
