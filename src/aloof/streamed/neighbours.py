"""Runs the stages of a `NeighbourMethod` on a table in pages, with about one search in all.

1. Each part searches among its own rows. That settles most queries, and bounds the rest.
2. The rest ask the parts that their bounds reach, which answer with their nearest rows.
3. Each crew of them searches among those answers, which are a small table of its own.
4. For each later stage, parts and crews go over the neighbourhoods that they kept. In between, the
   crews return their values to their parts, and get those of the rows that they have borrowed.

Locations are in lexicographic order in a part and in a crew as in a whole table. So neighbours come
in the same order, and every sum has the same last bit.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.arrays import Flags, Floats, Integers
from aloof.backends import Box, Inbox, Outbox
from aloof.backends.budget import index_bytes
from aloof.backends.mail import only
from aloof.engine import Neighbourhoods, Queries, SearchSettings
from aloof.errors import AloofError
from aloof.jit import kernel
from aloof.methods.neighbour_method import NeighbourMethod
from aloof.metrics import Metric
from aloof.metrics.exact import Exact, store_distances
from aloof.search.distinct import merge_copies
from aloof.simd import LANES, leading_lanes, load, store, where
from aloof.streamed import borders
from aloof.streamed.pages import Pages
from aloof.streamed.parts import Job, PartIndex, deliver, split_by_space
from aloof.streamed.regions import Bounds

_ANSWERS_FOR_EACH_ROW = 16  # The most that may wait in scratch space at a time.
_ALWAYS_AFFORDABLE = 64_000_000  # bytes, which the margin over a budget covers


@dataclass(frozen=True, eq=False)
class _Work:
    job: Job
    method: NeighbourMethod
    n_neighbors: int

    def run_stage(
        self, index: PartIndex, earlier: list[Floats], visit: Callable[[Callable], None]
    ) -> Floats:
        """The stage after the `earlier` ones, for the locations whose batches `visit` hands out."""
        stages = self.method.stages(index, self.n_neighbors)
        stage, known = list(stages.values())[len(earlier)], dict(zip(stages, earlier, strict=False))
        values = np.zeros(len(index.locations))

        def consume(batch: Neighbourhoods) -> None:
            values[batch.own] = stage(batch._replace(queries=batch.own), known, known)

        visit(consume)
        return values


def score_by_neighbours(
    pages: Pages, method: NeighbourMethod, n_neighbors: int, metric: Metric, search: SearchSettings
) -> tuple[Pages, dict]:
    """The scores, and details for the user."""
    backend = pages.backend
    # On a cluster a part's neighbourhoods are in memory; on disk, only a list of answers is.
    job = Job.on(backend, metric, search, 40 + 4 * n_neighbors)
    work = _Work(job, method, n_neighbors)
    parts, bounds = split_by_space(pages, job)
    tables, graphs, origins, values, crews = (backend.box() for _ in range(5))
    outboxes = tables.out, graphs.out, origins.out, values.out, crews.out
    searched = parts.run("Finding neighbours", _search, parts.pieces, *outboxes, bounds, work)
    parts.pieces = backend.box()  # which frees the rows: `tables` has them now
    questions = {crew: count for part in searched for crew, count in part.questions.items()}

    crew_tables, crew_graphs, loans, returned = (backend.box() for _ in range(4))
    for wave in borders.waves(questions, _ANSWERS_FOR_EACH_ROW * len(pages) // n_neighbors):
        asked, owners = borders.ask(backend, wave, crews, bounds, job, home_too=True)
        answers = backend.box()
        backend.run("Answering other parts", _answer, owners, tables, asked, answers.out, work)
        outboxes = crew_tables.out, crew_graphs.out, loans.out, returned.out  # type: ignore[assignment]
        backend.run("Settling borders", _settle, wave, crews, answers, *outboxes, work)

    settled: list[Box] = []  # for each earlier stage: the values of each part
    lent: list[Box] = []  # and those of each crew's table
    for _ in range(searched[0].stage_count - 1):
        whole, borrowed, following, following_returned = (backend.box() for _ in range(4))
        given = tables, graphs, loans, values, returned, whole.out, borrowed.out, following.out
        backend.run("Comparing densities", _part_stage, parts.addresses, work, *given, *settled)
        settled.append(whole)
        lent.append(borrowed)
        values, returned = following, following_returned
        for_crews = crew_tables, crew_graphs, returned.out, *lent
        backend.run("Comparing across borders", _crew_stage, questions, work, *for_crews)

    delivered = backend.box()
    backend.run(
        "Sending scores", _finish, parts.addresses, origins, values, returned, delivered.out
    )
    details = {
        **max(searched, key=lambda part: part.details["distinct_rows"]).details,
        "distinct_rows": sum(part.details["distinct_rows"] for part in searched),
        "parts": len(searched),
        "border_queries": sum(questions.values()),
    }
    return parts.merge(delivered), details


class _Searched(NamedTuple):
    questions: dict[int, int]
    stage_count: int
    details: dict


def _search(
    part: int,
    pieces: Inbox,
    keep_table: Outbox,
    keep_graph: Outbox,
    keep_origins: Outbox,
    keep_values: Outbox,
    send_crew: Outbox,
    bounds: Bounds,
    work: _Work,
) -> _Searched:
    index, origins = PartIndex.gather(pieces, work.job)
    radii = np.empty(len(index.locations))
    values = _first_stage(part, index, None, keep_graph, work, radii)
    keep_table(part, index.locations, index.copies)
    keep_origins(part, origins, index.inverse)
    keep_values(part, values)
    size = max(work.job.capacity // (work.n_neighbors + 1), 4)
    queries = borders.Crew(index.own_queries.own, index.locations, radii, index.copies)
    questions = borders.form_crews(part, queries, size, bounds, index.exact, send_crew)
    return _Searched(questions, len(work.method.stages(index, work.n_neighbors)), index.details)


def _first_stage(
    address: int,
    index: PartIndex,
    queries: Queries | None,
    keep_graph: Outbox,
    work: _Work,
    radii: Floats,
) -> Floats:
    """Search, and keep the neighbours if later stages need them. Also fills in `radii`."""
    has_later_stages = len(work.method.stages(index, work.n_neighbors)) > 1

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        def keep(batch: Neighbourhoods) -> None:
            consume(batch)
            _measure_radii(batch, work.n_neighbors, radii)
            if has_later_stages:
                padded = np.append(batch.neighbours, np.zeros(LANES, np.int32))
                keep_graph(address, batch.own, batch.offsets, padded)

        index.nearest(work.n_neighbors, queries).visit(keep)

    return work.run_stage(index, [], visit)


@kernel
def _measure_radii(batch: Neighbourhoods, wanted: int, radii: Floats) -> None:
    """How far each query's neighbourhood can reach: anywhere, if it is not yet full."""
    for query in range(len(batch.queries)):
        start, stop = batch.offsets[query], batch.offsets[query + 1]
        is_full = stop - start >= wanted and batch.distances[stop - wanted] > 0
        radii[batch.own[query]] = batch.distances[stop - 1] if is_full else np.inf


def _answer(part: int, table: Inbox, asked: Inbox, send: Outbox, work: _Work) -> None:
    """Send each crew the locations here that may be among its neighbours."""
    locations, copies = only(table)
    index = PartIndex.of_locations(locations, copies, work.job)
    count = len(index.locations)
    for questions in borders.questions_in(asked, work.job.capacity // 4):
        wanted = _wanted_locations(index, questions, work.n_neighbors)
        starts = np.searchsorted(wanted, np.arange(1, len(questions.crews)) * count)
        for crew, found in zip(questions.crews, np.split(wanted % count, starts), strict=True):
            if len(found):
                send(crew, index.locations[found], index.copies[found], part << 32 | found)


def _wanted_locations(index: PartIndex, questions: borders.Questions, wanted: int) -> Integers:
    """Sorted numbers, each a parcel's place times the number of locations plus a location."""
    found = [np.empty(0, np.int64)]

    def note(batch: Neighbourhoods) -> None:
        sizes = np.diff(batch.offsets)
        parcels = np.searchsorted(questions.ends, batch.queries, "right")
        keys = np.repeat(parcels * len(index.locations), sizes) + batch.neighbours
        is_near = batch.distances <= np.repeat(questions.radii[batch.queries], sizes)
        found.append(_distinct(keys[is_near]))

    index.nearest(wanted, questions.queries).visit(note)
    return _distinct(np.concatenate(found))


def _distinct(numbers: Integers) -> Integers:
    """As `np.unique`, which hashes and is several times slower."""
    numbers.sort()
    return numbers[np.diff(numbers, prepend=-1) > 0]


class _Borrowed(NamedTuple):
    """A crew's table. An owner is a part in the upper 32 bits, and its location in the lower."""

    table: PartIndex
    owners: Integers
    members: Integers  # the location here of each of the crew's queries

    @classmethod
    def of(cls, parcels: list[tuple], crew_size: int, job: Job) -> "_Borrowed":
        """From parcels of rows, copies and owners, which begin with the crew's own."""
        rows, copies, owners = map(np.concatenate, zip(*parcels, strict=True))
        locations, _, inverse = merge_copies(rows, job.workers)
        chosen = np.empty(len(locations), np.int64)
        chosen[inverse] = np.arange(len(rows))
        index = PartIndex.of_locations(locations, copies[chosen], job)
        return cls(index, owners[chosen], inverse[:crew_size])

    def needed(self, n_neighbors: int) -> list[tuple]:
        """Parcels of the crew's own rows, and of their nearest so far."""
        index = self.table
        is_needed: Flags = np.zeros(len(self.owners), bool)
        graph = index.nearest(n_neighbors, index.location_queries(self.members))
        graph.visit(lambda batch: is_needed.put(batch.neighbours, True))
        is_needed[self.members] = False
        return [
            (index.locations[kept], index.copies[kept], self.owners[kept])
            for kept in (self.members, is_needed)
        ]


def _borrow(own: tuple, answers: Iterable[tuple], work: _Work) -> _Borrowed:
    """The table of a crew's answers, thinned whenever they fill the task's memory."""
    job, parcels, count = work.job, [own], 0
    for parcel in answers:
        if count + len(parcel[0]) > job.capacity and count:
            parcels, count = _Borrowed.of(parcels, len(own[0]), job).needed(work.n_neighbors), 0
            affordable = _ALWAYS_AFFORDABLE // index_bytes(own[0].shape[1])
            if len(parcels[1][0]) > job.capacity + affordable:
                raise AloofError(
                    f"Some rows have {len(parcels[1][0]):,} neighbours or more that tie in "
                    "distance, which is too many for this budget. Raise memory, or look for a "
                    "value so wild that all other rows seem equally far from it."
                )
        parcels.append(parcel)
        count += len(parcel[0])
    return _Borrowed.of(parcels, len(own[0]), job)


def _settle(
    crew: int,
    members: Inbox,
    answers: Inbox,
    keep_table: Outbox,
    keep_graph: Outbox,
    send_loan: Outbox,
    send_home: Outbox,
    work: _Work,
) -> None:
    numbers, rows, _, copies = only(members)
    own = rows, copies, borders.home_of(crew) << 32 | numbers.astype(np.int64)
    index, owners, places = _borrow(own, (parcel for _, parcel in answers), work)
    queries, radii = index.location_queries(places), np.empty(len(owners))
    values = _first_stage(crew, index, queries, keep_graph, work, radii)
    send_home(borders.home_of(crew), numbers, values[places])
    if len(work.method.stages(index, work.n_neighbors)) > 1:
        by_owner = np.argsort(owners)
        keep_table(crew, index.locations, index.copies, by_owner, numbers, places)
        for loan in np.split(owners[by_owner], np.flatnonzero(np.diff(owners[by_owner] >> 32)) + 1):
            send_loan(int(loan[0] >> 32), loan.astype(np.int32))


def _with_returned(values: Inbox, returned: Inbox) -> Floats:
    """A part's values, corrected by its crews."""
    whole = only(values)[0].copy()
    for _, (numbers, corrected) in returned:
        whole[numbers] = corrected
    return whole


def _later_stage(index: PartIndex, graph: Inbox, earlier: list[Floats], work: _Work) -> Floats:
    has_copies = index.row_count > len(index.locations)

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        for _, (own, offsets, neighbours) in graph:
            # Measuring again is quicker than reading the distances back.
            lengths = np.empty(len(neighbours))
            _measure_again(index.exact, index.locations, own, offsets, neighbours, lengths)
            entries = neighbours[: offsets[-1]], lengths[: offsets[-1]]
            consume(Neighbourhoods(own, own, offsets, *entries, index.copies, has_copies))

    return work.run_stage(index, earlier, visit)


@kernel
def _measure_again(
    exact: Exact,
    locations: Floats,
    own: Integers,
    offsets: Integers,
    neighbours: Integers,
    distances: Floats,
) -> None:
    for query in range(len(own)):
        location, stop = own[query], offsets[query + 1]
        for first in range(offsets[query], stop, LANES):
            rows = load(neighbours, first)
            used = leading_lanes(stop - first)
            store_distances(exact, locations, location, locations, rows, used, distances, first)
            # A row with nothing to compare is far from all by the formula, but not from its copies.
            store(distances, first, where(~(rows == location), load(distances, first), 0.0))


def _part_stage(
    part: int,
    work: _Work,
    table: Inbox,
    graph: Inbox,
    loans: Inbox,
    values: Inbox,
    returned: Inbox,
    keep_whole: Outbox,
    lend: Outbox,
    keep_following: Outbox,
    *settled: Inbox,
) -> None:
    whole = _with_returned(values, returned)
    keep_whole(part, whole)
    for crew, (locations,) in loans:
        lend(crew, whole[locations])
    locations, copies = only(table)
    index = PartIndex.of_locations(locations, copies, work.job)
    earlier = [*(only(stage)[0] for stage in settled), whole]
    keep_following(part, _later_stage(index, graph, earlier, work))


def _crew_stage(
    crew: int, work: _Work, table: Inbox, graph: Inbox, send_home: Outbox, *lent: Inbox
) -> None:
    locations, copies, by_owner, numbers, places = only(table)
    earlier = [np.empty(len(copies)) for _ in lent]
    for values, stage in zip(earlier, lent, strict=True):
        values[by_owner] = np.concatenate([parcel[0] for _, parcel in stage])
    index = PartIndex.of_locations(locations, copies, work.job)
    send_home(borders.home_of(crew), numbers, _later_stage(index, graph, earlier, work)[places])


def _finish(_: int, origins: Inbox, values: Inbox, returned: Inbox, send: Outbox) -> None:
    pieces, inverse = only(origins)
    deliver(_with_returned(values, returned)[inverse], pieces, send)
