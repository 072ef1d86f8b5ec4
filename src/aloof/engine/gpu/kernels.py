"""The Triton kernels. `sweep` compares queries with rows, and never stores all their keys.

Both sides are padded to whole tiles, so their loads need no mask. A padding row has an infinite own
term, which makes its keys infinite. An argument that is None leaves its feature out of the
compiled code.
"""

import triton
import triton.language as tl

WORD_ROWS = tl.constexpr(32)  # A word has one bit for each of so many consecutive rows.
FOLD_ROWS = tl.constexpr(8)  # A thread holds rows that are so many apart, and compares them freely.
_INFINITY = tl.constexpr(float("inf"))
# Well within the range of sums that `metrics.exact` takes as they are.
_LOWEST_TOTAL, _HIGHEST_TOTAL = tl.constexpr(1e-200), tl.constexpr(1e200)


@triton.jit(do_not_specialize=["blocks", "slots"])
def sweep(
    queries: tl.tensor,
    query_terms: tl.tensor,
    query_ranks: tl.tensor,
    query_count: tl.tensor,
    rows: tl.tensor,
    row_terms: tl.tensor,
    row_ranks: tl.tensor,
    row_count: tl.tensor,
    columns: tl.tensor,
    blocks: tl.tensor,
    # As in `metrics.estimates`, for categories and gaps:
    caps: tl.tensor,
    shares: tl.tensor,
    absent: tl.tensor,
    ceiling: tl.tensor,
    # To scout:
    minima: tl.tensor,
    # To mark:
    visitors: tl.tensor,
    visitor_offsets: tl.tensor,
    limits: tl.tensor,
    marks: tl.tensor,
    mark_counts: tl.tensor,
    slots: tl.tensor,
    # To count the rows that are surely within the radius, and pass them over otherwise:
    sure_keys: tl.tensor,
    copies: tl.tensor,
    sure_counts: tl.tensor,
    squared: tl.constexpr,
    tile_queries: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_columns: tl.constexpr,  # 0 for the plain estimate, which needs no tensor cores
    is_wide: tl.constexpr,  # whether there are more columns than that
    keeps_lanes: tl.constexpr,
) -> None:
    """Program (tile, group) compares a tile of queries with its group's share of the `blocks`.

    - Scouting takes every query. `minima[group, query]` gets its smallest key in the group. With
      `keeps_lanes`, `minima[group, lane, query]` gets that of every `FOLD_ROWS`-th row instead.
    - Marking takes only the group's `visitors`. `marks[query]` is a list with room for `slots`
      entries. An entry holds the number of a word of rows, above 32 bits that say which of them
      are within the query's limit. `mark_counts` gets the list's length, or more than `slots`.
    """
    group, groups = tl.program_id(1).to(tl.int64), tl.num_programs(1)
    first_query = tl.program_id(0).to(tl.int64) * tile_queries
    query = first_query + tl.arange(0, tile_queries)
    is_open = query < query_count
    if visitors is not None:
        first_visit = tl.load(visitor_offsets + group)
        visits = tl.load(visitor_offsets + group + 1) - first_visit
        if first_query >= visits:
            return
        is_open = query < visits
        query = tl.load(visitors + first_visit + query, mask=is_open, other=0)
        # Spares work on a list that has overflowed. To see that late does no harm.
        is_open &= tl.load(mark_counts + query) <= slots

    # The query's own term is the same for every row, so it is applied outside the loop.
    own_term = tl.load(query_terms + query)[:, None]
    folds: tl.constexpr = tile_rows // FOLD_ROWS
    if tile_columns > 0:
        lane = tl.arange(0, tile_rows)[None, :]
        column = tl.arange(0, tile_columns)[None, :]
        query_cells = queries + query[:, None] * columns + column
        if not is_wide:
            held = tl.load(query_cells)
    else:
        # Triton spreads threads over the last axes. With keys by fold, query and lane, a thread
        # holds several queries by several rows, and uses each value that it loads many times.
        lane = (tl.arange(0, folds) * FOLD_ROWS)[:, None, None] + tl.arange(0, FOLD_ROWS)[None, :]
    fold_axis: tl.constexpr = 1 if tile_columns > 0 else 0
    folded: tl.constexpr = (
        (tile_queries, folds, FOLD_ROWS) if tile_columns > 0 else (folds, tile_queries, FOLD_ROWS)
    )
    if query_ranks is not None:
        rank = tl.load(query_ranks + query)[:, None]
    if sure_keys is not None:
        sure_key = tl.load(sure_keys + query)[:, None] - own_term
        counted = tl.full((tile_queries, FOLD_ROWS), 0, tl.int32)
    if visitors is None:
        smallest = tl.full((tile_queries, FOLD_ROWS), _INFINITY, own_term.dtype)
    else:
        limit = tl.load(limits + query)[:, None] - own_term

    first_block, end_block = group * blocks // groups, (group + 1) * blocks // groups
    for block in range(first_block.to(tl.int32), end_block.to(tl.int32)):
        first_row = tl.cast(block, tl.int64) * tile_rows
        row = first_row + lane
        terms = tl.load(row_terms + row)
        if tile_columns > 0:
            row_cells = rows + (first_row + tl.arange(0, tile_rows))[:, None] * columns + column
            if is_wide:
                products = tl.full((tile_queries, tile_rows), 0, tl.float32)
                for first in range(0, columns, tile_columns):
                    right = tl.trans(tl.load(row_cells + first))
                    products = tl.dot(tl.load(query_cells + first), right, products)
            else:
                products = tl.dot(held, tl.trans(tl.load(row_cells)))
            keys = terms - 2 * products
        else:
            keys = terms + _plain_keys(
                queries + query[None, :, None],
                query_count,
                rows + row,
                row_count,
                columns,
                caps,
                shares,
                absent,
                ceiling,
                squared,
                folded,
            )
        if query_ranks is not None:
            keys = tl.where(tl.load(row_ranks + row) < rank, keys, _INFINITY)
        if sure_keys is not None:
            sure_copies = tl.where(keys <= sure_key, tl.load(copies + row), 0)
            counted += tl.sum(tl.reshape(sure_copies, folded), fold_axis)
            keys = tl.where(keys <= sure_key, _INFINITY, keys)

        if visitors is None:
            smallest = tl.minimum(smallest, tl.min(tl.reshape(keys, folded), fold_axis))
        else:
            tile_words: tl.constexpr = tile_rows // WORD_ROWS
            flags = tl.where(keys <= limit, 1 << (lane % WORD_ROWS), 0)
            if tile_columns == 0:
                flags = tl.permute(flags, (1, 0, 2))
            words = tl.sum(tl.reshape(flags, (tile_queries, tile_words, WORD_ROWS)), 2)
            is_new = (words != 0) & is_open[:, None]
            owner = tl.broadcast_to(query[:, None], (tile_queries, tile_words))
            slot = tl.atomic_add(mark_counts + owner, 1, mask=is_new, sem="relaxed")
            numbers = (first_row // WORD_ROWS + tl.arange(0, tile_words))[None, :]
            entries = (numbers << 32) | words.to(tl.uint32, bitcast=True).to(tl.int64)
            tl.store(marks + owner * slots + slot, entries, mask=is_new & (slot < slots))

    if sure_keys is not None:
        tl.store(sure_counts + group * query_count + query, tl.sum(counted, 1), mask=is_open)
    if visitors is None:
        smallest += own_term
        if keeps_lanes:
            lanes = (group * FOLD_ROWS + tl.arange(0, FOLD_ROWS))[None, :]
            tl.store(minima + lanes * query_count + query[:, None], smallest)
        else:
            tl.store(minima + group * query_count + query, tl.min(smallest, 1))


@triton.jit
def _plain_keys(
    query_cells: tl.tensor,
    query_count: tl.tensor,
    row_cells: tl.tensor,
    row_count: tl.tensor,
    columns: tl.tensor,
    caps: tl.tensor,
    shares: tl.tensor,
    absent: tl.tensor,
    ceiling: tl.tensor,
    squared: tl.constexpr,
    shape: tl.constexpr,
) -> tl.tensor:
    """The sums of `Projection.direct`, so its margins hold. Projected rows are stored column by
    column."""
    total = tl.full(shape, 0, row_cells.dtype.element_ty)
    shared = total
    for column in range(columns):
        left = tl.load(query_cells + tl.cast(column, tl.int64) * query_count)
        right = tl.load(row_cells + tl.cast(column, tl.int64) * row_count)
        difference = tl.abs(left - right)
        if shares is not None:
            is_number = difference <= _INFINITY
            is_present = tl.maximum(left, right) > tl.load(absent + column)
            shared += tl.where(is_number & is_present, tl.load(shares + column), 0)
            difference = tl.where(is_number, difference, 0)
        if caps is not None:
            difference = tl.minimum(difference, tl.load(caps + column))
        if squared:
            difference *= difference
        total += difference
    if shares is not None:
        total = tl.where(shared > 0, total / tl.where(shared > 0, shared, 1), tl.load(ceiling))
    return total


@triton.jit(do_not_specialize=["pairs"])
def measure(
    queries: tl.tensor,
    query_numbers: tl.tensor,
    rows: tl.tensor,
    row_numbers: tl.tensor,
    weights: tl.tensor,
    distances: tl.tensor,
    pairs: tl.tensor,
    columns: tl.tensor,
    squared: tl.constexpr,
    is_cosine: tl.constexpr,
    tile_pairs: tl.constexpr,
) -> None:
    """The distance of `metrics.exact`, step for step. It must not be compiled with fusion.

    It is infinite where the sum may have overflowed, or lost digits to underflow.
    """
    pair = tl.program_id(0).to(tl.int64) * tile_pairs + tl.arange(0, tile_pairs)
    left = queries + tl.load(query_numbers + pair, mask=pair < pairs, other=0) * columns
    right = rows + tl.load(row_numbers + pair, mask=pair < pairs, other=0) * columns
    total = tl.full((tile_pairs,), 0, tl.float64)
    differs = total != 0
    for column in tl.range(columns, loop_unroll_factor=8):
        term = (tl.load(right + column) - tl.load(left + column)) * tl.load(weights + column)
        differs |= term != 0
        total += term * term if squared else tl.abs(term)
    if is_cosine:
        distance = total * 0.5
    else:
        distance = tl.sqrt(total) if squared else total  # correctly rounded, in float64
        is_safe = (total > _LOWEST_TOTAL) & (total < _HIGHEST_TOTAL)
        distance = tl.where(differs & ~is_safe, _INFINITY, distance)
    tl.store(distances + pair, distance, mask=pair < pairs)
