"""The temporal filter's work on whole shapes."""

import numpy as np
from numba import int64, uintp

from edgeruntime.kernels.numba_twins.cascade import open_program, open_scratch
from edgeruntime.kernels.numba_twins.jit import also_compiled, inner
from edgeruntime.kernels.shared import temporal_filter as shared
from edgeruntime.kernels.shared import track_state as slots
from edgeruntime.model.scales import UNIT, UNIT_BITS

Array = np.ndarray
also_compiled(shared.update_groups)


@inner
def _energy(change: int) -> int:
    size = min(abs(change >> shared.ENERGY_BITS), shared.LARGEST_CHANGE)
    return size * size


@inner
def _rows(rows: Array, width: int) -> tuple[Array, Array, Array, Array]:
    """The filter's, each with what follows it."""
    filtered, quick = rows[slots.FILTERED * width :], rows[slots.QUICK * width :]
    return filtered, quick, rows[slots.SLOW * width :], rows[slots.STEP * width :]


@inner
def begin(tables: Array, track: Array) -> None:
    program = open_program(tables)
    model, width = program.settings[0], len(program.groups)
    filtered, quick, slow, steps = _rows(track[model.rows_at :], width)
    for index in range(width):
        filtered[index] = quick[index] = slow[index] = track[index]
        steps[index] = 0
    for index, value in enumerate(shared.FIRST_MEMORY):
        track[model.groups_at + index] = value


@inner
def update(tables: Array, scratch: Array, last: Array, rates: tuple[int, int, int, int], track: Array) -> None:
    program, longs = open_program(tables), open_scratch(scratch).longs
    model, groups, (quick_rate, slow_rate, noise_rate, resting) = program.settings[0], program.groups, rates
    filtered, quick, slow, steps = _rows(track[model.rows_at :], len(groups))
    last_filtered, last_quick, last_slow, last_steps = _rows(last[model.rows_at :], len(groups))
    trends, jerks, memory = longs[0, : slots.GROUPS], longs[1, : slots.GROUPS], track[model.groups_at :]
    trends[:], jerks[:] = 0, 0
    for index in range(len(groups)):
        now, group = int64(track[index]), uintp(groups[index])
        quick_q12 = last_quick[index] * (UNIT - quick_rate) + now * quick_rate
        slow_q12, step = last_slow[index] * (UNIT - slow_rate) + now * slow_rate, now - last[index]
        quick[index], slow[index], steps[index] = quick_q12 >> UNIT_BITS, slow_q12 >> UNIT_BITS, step
        trends[group] += _energy(quick_q12 - slow_q12 >> UNIT_BITS)
        jerks[group] += _energy(step - last_steps[index])
    for index, value in enumerate(last[model.groups_at :]):
        memory[index] = value
    shared.update_groups(memory, trends, jerks, track[model.summary_at :], program.group_sizes, noise_rate, resting)
    for index in range(len(groups)):
        gain = memory[uintp(slots.GAIN + groups[index])]
        filtered[index] = last_filtered[index] + ((int64(track[index]) - last_filtered[index]) * gain >> UNIT_BITS)
