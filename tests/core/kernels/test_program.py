"""Programs against calling the same kernels from Python."""

import gc

import numpy as np
import pytest

from rlrun.core.kernels.jit import kernel, lean_kernel
from rlrun.core.kernels.program import Call, Draw, Prefix, Program, only_if


@lean_kernel
def weigh(matrix, weights, offset, factor, negate):
    total = offset
    for i in range(len(weights)):
        total += matrix[i, -1] * weights[i] * factor
    return len(weights), -total if negate else total


@kernel
def refuse(values):
    if values[0]:
        raise ValueError


def test_a_kernel_gets_each_kind_of_argument_as_it_is_at_the_time_of_the_call():
    matrix, weights = np.arange(40, dtype=np.int16).reshape(5, 8)[::-1, ::3], np.arange(5, dtype=np.float32)
    length, offset, result = np.array(0), np.array(0.0), np.zeros((), "i8, f8")
    program = Program(
        [Call(weigh, matrix, Prefix(weights, length), offset, np.float32(0.1), True, into=result)]
    )
    for length[()], offset[()] in [(5, 0.3), (2, -1e300), (0, np.inf)]:
        weights += 1
        program()
        assert result.item() == weigh(matrix, weights[:length], offset.item(), np.float32(0.1), True)


def test_draws_continue_the_stream_of_their_generator():
    rng, twin = np.random.default_rng(0), np.random.default_rng(1)
    uniform, normal = np.zeros(3), np.zeros(5, np.float32)
    program = Program([Program([Draw(rng, uniform)]), Draw(rng, normal, normal=True)])
    rng.bit_generator.state = twin.bit_generator.state
    gc.collect()
    for _ in range(3):
        program()
        assert uniform.tolist() == twin.random(3).tolist()
        assert normal.tolist() == twin.standard_normal(5, np.float32).tolist()
        assert rng.random() == twin.random()


def test_a_kernel_that_raises_fails_its_program():
    values = np.zeros(1)
    drawn = np.zeros(1)
    program = Program([Program([Call(refuse, values)]), Draw(np.random.default_rng(0), drawn)])
    program()
    values[0], first = 1, drawn.item()
    with pytest.raises(RuntimeError, match="kernel failed"):
        program()
    assert drawn.item() == first != 0


def test_a_call_with_a_condition_runs_only_while_that_holds():
    condition, drawn = np.array(False), np.zeros(1)
    program = Program(only_if(condition, [Draw(np.random.default_rng(0), drawn)]))
    program()
    assert drawn.item() == 0
    condition[()] = True
    program()
    assert drawn.item() == np.random.default_rng(0).random()
