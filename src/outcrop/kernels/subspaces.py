"""Counting rows in the cubes of a grid, over a few columns at a time.

`codes` is columns × rows. Column j has `sizes[j]` ranges, and the code after them means blank. A cube's
number has a digit for each column, the last one lowest.
"""

import math

import numpy as np

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.kernels.compiled import kernel


@kernel
def weigh_cubes(codes: Bytes, sizes: Ints, columns: Ints, beyond_parts: bool) -> Floats:
    """Three lines over the cubes of `columns`: the count, the expected count and its standard deviation.

    The expectation is of independent columns. With `beyond_parts` it is lowered to what any one column less
    leads one to expect, so that a sparse pair does not make every triple that holds it sparse. A cube with
    a blank expects nothing.
    """
    cubes = 1
    for column in columns:
        cubes *= sizes[column] + 1
    out, numbers = np.zeros((3, cubes)), np.empty(1_024, np.uint32)
    tallies = np.zeros(cubes, np.uint32)
    for start in range(0, codes.shape[1], len(numbers)):
        count = min(len(numbers), codes.shape[1] - start)
        for i in range(count):
            numbers[i] = 0
        for column in columns:
            digits, base = codes[column, start : start + count], np.uint32(sizes[column] + 1)
            for i in range(count):
                numbers[i] = numbers[i] * base + digits[i]
        for i in range(count):
            tallies[numbers[i]] += 1

    # A column's digit is the middle index when the cubes are seen as (before, base, after).
    counts, shares, least = out[0], out[1], out[2]
    for cube in range(cubes):
        counts[cube], shares[cube], least[cube] = tallies[cube], 1.0, math.inf
    after = cubes
    for column in columns:
        base = sizes[column] + 1
        after //= base
        for blanks in range((base - 1) * after, cubes, base * after):
            for cube in range(blanks, blanks + after):
                counts[cube] = 0.0
    total = 0.0
    for cube in range(cubes):
        total += counts[cube]
    total, after = max(total, 1.0), cubes
    for column in columns:
        base = sizes[column] + 1
        after //= base
        margin = np.zeros(base)
        for first in range(0, cubes, base * after):
            for digit in range(base):
                for cube in range(first + digit * after, first + (digit + 1) * after):
                    margin[digit] += counts[cube]
        for first in range(0, cubes, base * after):
            for line in range(first, first + after):
                along = 0.0
                for digit in range(base):
                    along += counts[line + digit * after]
                for digit in range(base):
                    cube, share = line + digit * after, margin[digit] / total
                    shares[cube] *= share
                    if beyond_parts:
                        least[cube] = min(least[cube], along * share)
    for cube in range(cubes):
        expected = min(total * shares[cube], least[cube])
        out[1, cube], out[2, cube] = expected, math.sqrt(expected * max(1 - expected / total, 0.0))
    return out


@kernel
def sparsest(codes: Bytes, sizes: Ints, subspaces: Ints, beyond_parts: bool) -> Floats:
    """For each line of columns, the lowest sparsity of a cube that holds rows, and of one that holds none."""
    out = np.zeros((len(subspaces), 2))
    for i in range(len(subspaces)):
        cubes = weigh_cubes(codes, sizes, subspaces[i], beyond_parts)
        for cube in range(cubes.shape[1]):
            count, expected, deviation = cubes[0, cube], cubes[1, cube], cubes[2, cube]
            if deviation > 0:
                out[i, int(count == 0)] = min(out[i, int(count == 0)], (count - expected) / deviation)
    return out
