"""Compose trees. A program walks one document, a unit at a time, so any depth takes one launch.

Units are sorted by document, then depth, then head. Backwards, that order has children before their
head; either way it has siblings together, so sums over siblings stay in registers. A head's vector is
stored by some threads and loaded by others, with a barrier between.
"""

import triton
import triton.language as tl

from docstrata.ragged.gpu.activations import tanh


@triton.jit(do_not_specialize=["n_units"])
def tree_sort_keys(
    heads: tl.tensor,
    owners: tl.tensor,
    offsets: tl.tensor,
    n_units: tl.tensor,
    keys: tl.tensor,
    chunk: tl.constexpr,
) -> None:
    """Give each unit a key that sorts by document, then by depth, then by head."""
    units = tl.program_id(0).to(tl.int64) * chunk + tl.arange(0, chunk)
    head = tl.load(heads + units, units < n_units, -1)
    # A depth is less than its document's length, so start + depth orders by document, then depth.
    level = tl.load(offsets + tl.load(owners + units, units < n_units, 0))
    ancestor = head
    n_climbed = 0
    while (tl.max(ancestor, 0) >= 0) & (n_climbed < n_units):  # the count ends a cycle
        level += (ancestor >= 0).to(tl.int64)
        ancestor = tl.load(heads + ancestor, ancestor >= 0, -1)
        n_climbed += 1
    tl.store(keys + units, level * (n_units + 1) + head + 1, units < n_units)


@triton.jit
def _times_matrix(
    vector: tl.tensor,
    matrix: tl.tensor,
    squash: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> tl.tensor:
    """Return vector @ matrix as a tile. Both are in memory. With `squash`, tanh takes the vector first."""
    columns = tl.arange(0, tile)[None, :]
    total = tl.full((depth, tile), 0, tl.float32)
    for first_term in range(0, width, depth):
        terms = first_term + tl.arange(0, depth)[:, None]
        part = tl.load(vector + terms, terms < width, 0.0)
        if squash:
            part = tanh(part)
        total += part * tl.load(matrix + terms * width + columns, (terms < width) & (columns < width), 0.0)
    return tl.sum(total, 0)


@triton.jit
def tree_forward(
    units: tl.tensor,
    queries: tl.tensor,
    matrices: tl.tensor,
    order: tl.tensor,
    sorted_heads: tl.tensor,
    labels: tl.tensor,
    offsets: tl.tensor,
    totals: tl.tensor,
    scores: tl.tensor,
    log_masses: tl.tensor,
    softmax: tl.constexpr,
    related: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Walk a document from its leaves up, and add to each head what its children send.

    `totals` starts as a copy of `units`, and ends as each vector before its tanh. `matrices` is
    [relations, in, out]. `scores` gets each child's score. Under softmax, `log_masses` gets each head's
    log of the sum of exp(score).
    """
    start = tl.load(offsets + tl.program_id(0))
    position = tl.load(offsets + tl.program_id(0) + 1) - 1
    columns = tl.arange(0, tile)
    inside = columns < width
    head = tl.load(sorted_heads + position, position >= start, -1)

    while head >= 0:
        query = tl.load(queries + head * width + columns, inside, 0.0)
        head_unit = tl.load(units + head * width + columns, inside, 0.0)
        peak = tl.full((), -float("inf"), tl.float32)
        mass = tl.full((), 0, tl.float32)
        total = tl.full((tile,), 0, tl.float32)
        next_head = head

        while next_head == head:
            child = tl.load(order + position)
            position -= 1
            next_head = tl.load(sorted_heads + position, position >= start, -1)
            message = tanh(tl.load(totals + child * width + columns, inside, 0.0))
            score = tl.sum(query * message, 0)
            tl.store(scores + child, score)
            if related:
                matrix = matrices + tl.load(labels + child) * (width * width)
                message = _times_matrix(totals + child * width, matrix, True, width, tile, depth)
            if softmax:
                new_peak = tl.maximum(peak, score)
                unscaled = tl.exp(score - new_peak)
                decay = tl.exp(peak - new_peak)
                total = total * decay + unscaled * message
                mass = mass * decay + unscaled
                peak = new_peak
            else:
                total += message / (1 + tl.exp(-score))

        if softmax:
            total /= mass
            tl.store(log_masses + head, peak + tl.log(mass))
        tl.store(totals + head * width + columns, head_unit + total, inside)
        tl.debug_barrier()
        head = next_head


@triton.jit
def tree_backward(
    d_vectors: tl.tensor,
    units: tl.tensor,
    queries: tl.tensor,
    matrices: tl.tensor,
    order: tl.tensor,
    sorted_heads: tl.tensor,
    labels: tl.tensor,
    offsets: tl.tensor,
    totals: tl.tensor,
    weights: tl.tensor,
    d_totals: tl.tensor,
    d_queries: tl.tensor,
    softmax: tl.constexpr,
    related: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Walk a document from its roots down, and fill `d_totals` and `d_queries`.

    `d_queries` starts as zeros, which leaves keep. `matrices` is [relations, out, in]. A head of -1 is a
    root's, and -2 marks the document's end.
    """
    position = tl.load(offsets + tl.program_id(0))
    end = tl.load(offsets + tl.program_id(0) + 1)
    columns = tl.arange(0, tile)
    inside = columns < width
    head = tl.load(sorted_heads + position, position < end, -2)

    while head >= -1:
        # The roots come first, as the children of a head whose every value is zero.
        head_indices = head * width + columns
        has_head = columns < tl.where(head >= 0, width, 0)
        query = tl.load(queries + head_indices, has_head, 0.0)
        d_head = tl.load(d_totals + head_indices, has_head, 0.0)
        if softmax:
            head_total = tl.load(totals + head_indices, has_head, 0.0)
            from_children = head_total - tl.load(units + head_indices, has_head, 0.0)
            mean_d_weight = tl.sum(d_head * from_children, 0)
        d_query = tl.full((tile,), 0, tl.float32)
        next_head = head

        while next_head == head:
            child = tl.load(order + position)
            position += 1
            next_head = tl.load(sorted_heads + position, position < end, -2)
            indices = child * width + columns
            d_message = d_head
            vector = tanh(tl.load(totals + indices, inside, 0.0))
            weight = tl.load(weights + child)
            if related:  # noqa: SIM102 (the first test is settled at compile time)
                if head >= 0:
                    matrix = matrices + tl.load(labels + child) * (width * width)
                    d_message = _times_matrix(d_totals + head * width, matrix, False, width, tile, depth)
            d_weight = tl.sum(d_message * vector, 0)
            if softmax:  # noqa: SIM108 (this is settled at compile time)
                d_score = weight * (d_weight - mean_d_weight)
            else:
                d_score = weight * (d_weight * (1 - weight))
            d_vector = tl.load(d_vectors + indices, inside, 0.0) + weight * d_message + d_score * query
            tl.store(d_totals + indices, d_vector * (1 - vector * vector), inside)
            d_query += d_score * vector
        tl.store(d_queries + head_indices, d_query, has_head)
        tl.debug_barrier()
        head = next_head
