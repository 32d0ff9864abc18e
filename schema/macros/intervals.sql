-- Interval macros. Each takes the names of tables, views or CTEs with chrom, start and "end".
-- An empty interval overlaps nothing. Internal names start with __enhdb_ so that none captures a user's.

-- Coordinates as integers, so that text does not compare as text.
CREATE OR REPLACE MACRO __enhdb_numeric(__enhdb_table) AS TABLE
SELECT * REPLACE (start::BIGINT AS start, "end"::BIGINT AS "end") FROM query_table(__enhdb_table);

CREATE OR REPLACE MACRO __enhdb_numbered(__enhdb_table) AS TABLE
SELECT *, row_number() OVER () AS __enhdb_row FROM __enhdb_numeric(__enhdb_table);

-- Of two columns with one name, DuckDB gives the second the suffix _1. So each macro selects its new columns first,
-- and gets the documented order from a UNION ALL BY NAME with this: a table's column names, with no types or rows.
CREATE OR REPLACE MACRO __enhdb_untyped(__enhdb_column) AS NULL;
CREATE OR REPLACE MACRO __enhdb_header(__enhdb_table) AS TABLE
SELECT __enhdb_untyped(COLUMNS(*)) AS '\0' FROM query_table(__enhdb_table) WHERE false;

-- One row for each tile that an interval touches. DuckDB joins on `chrom =` and two inequalities in quadratic time;
-- with `tile =` too it is linear. Only the few intervals that cross a tile's edge need the slow unnest.
CREATE OR REPLACE MACRO __enhdb_tiled(__enhdb_table, __enhdb_crossing, __enhdb_tiling) AS TABLE
SELECT * EXCLUDE (__enhdb_bits), start >> __enhdb_bits AS __enhdb_tile, true AS __enhdb_starts_here
FROM __enhdb_numeric(__enhdb_table), query_table(__enhdb_tiling)
WHERE start < "end"
UNION ALL
SELECT * EXCLUDE (__enhdb_bits), unnest(range((start >> __enhdb_bits) + 1, (("end" - 1) >> __enhdb_bits) + 1)), false
FROM query_table(__enhdb_crossing), query_table(__enhdb_tiling);

-- Tiles are 8 kb, or the power of two above the mean length, so there are never many more tiled rows than intervals.
-- The XOR tests whether the two ends lie in different 8 kb tiles.
CREATE OR REPLACE MACRO __enhdb_pairs(__enhdb_a, __enhdb_b) AS TABLE
WITH __enhdb_crossing_a AS MATERIALIZED (FROM __enhdb_numeric(__enhdb_a) WHERE xor(start, "end") & -8192 <> 0),
__enhdb_crossing_b AS MATERIALIZED (FROM __enhdb_numeric(__enhdb_b) WHERE xor(start, "end") & -8192 <> 0),
__enhdb_tile_size AS MATERIALIZED (
    SELECT ceil(log2(greatest(8192, sum(bases) / sum(intervals))))::BIGINT AS __enhdb_bits
    FROM (
        SELECT sum("end" - start) AS bases, 1 AS intervals FROM __enhdb_crossing_a
        UNION ALL SELECT sum("end" - start), 0 FROM __enhdb_crossing_b
        UNION ALL SELECT 0, count(*) FROM query_table(__enhdb_a)
        UNION ALL SELECT 0, count(*) FROM query_table(__enhdb_b)
    )
)
SELECT
    COLUMNS(b.* EXCLUDE (__enhdb_tile, __enhdb_starts_here)) AS '\0_b',
    least(a."end", b."end") - greatest(a.start, b.start) AS overlap_bp,
    a.* EXCLUDE (__enhdb_tile, __enhdb_starts_here)
FROM __enhdb_tiled(__enhdb_a, '__enhdb_crossing_a', '__enhdb_tile_size') AS a
JOIN __enhdb_tiled(__enhdb_b, '__enhdb_crossing_b', '__enhdb_tile_size') AS b
    ON a.chrom::VARCHAR = b.chrom::VARCHAR AND a.__enhdb_tile = b.__enhdb_tile
    AND b.start < a."end" AND a.start < b."end"
    -- A pair can meet in many tiles, but in only one does either of them start. This is an OR, in the form that is fast.
    AND a.__enhdb_starts_here >= (NOT b.__enhdb_starts_here);

CREATE OR REPLACE MACRO overlap(__enhdb_a, __enhdb_b) AS TABLE
SELECT * NOT ILIKE 'overlap_bp' FROM __enhdb_header(__enhdb_a)
UNION ALL BY NAME SELECT COLUMNS(*) AS '\0_b' FROM __enhdb_header(__enhdb_b)
UNION ALL BY NAME FROM __enhdb_pairs(__enhdb_a, __enhdb_b);

CREATE OR REPLACE MACRO count_overlaps(__enhdb_a, __enhdb_b) AS TABLE
SELECT * NOT ILIKE 'overlap_count' FROM __enhdb_header(__enhdb_a)
UNION ALL BY NAME FROM (
    WITH __enhdb_rows AS MATERIALIZED (FROM __enhdb_numbered(__enhdb_a)),
    __enhdb_keys AS NOT MATERIALIZED (SELECT chrom, start, "end", __enhdb_row FROM __enhdb_rows),
    __enhdb_counts AS (SELECT __enhdb_row, count(*) AS n FROM __enhdb_pairs('__enhdb_keys', __enhdb_b) GROUP BY ALL)
    SELECT coalesce(counts.n, 0) AS overlap_count, a.* EXCLUDE (__enhdb_row)
    FROM __enhdb_rows AS a
    LEFT JOIN __enhdb_counts AS counts USING (__enhdb_row)
);

CREATE OR REPLACE MACRO merge_intervals(__enhdb_a) AS TABLE
WITH __enhdb_distinct AS (
    SELECT chrom, start, max("end") AS "end", count(*) AS n FROM __enhdb_numeric(__enhdb_a) WHERE start < "end" GROUP BY ALL
),
__enhdb_reach AS (
    SELECT *, max("end") OVER (
        PARTITION BY chrom ORDER BY start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS reach
    FROM __enhdb_distinct
),
__enhdb_islands AS (
    SELECT *, count(*) FILTER (start > reach) OVER (PARTITION BY chrom ORDER BY start ROWS UNBOUNDED PRECEDING) AS island
    FROM __enhdb_reach
)
SELECT chrom, min(start) AS start, max("end") AS "end", sum(n)::BIGINT AS interval_count
FROM __enhdb_islands
GROUP BY chrom, island;

-- Each piece of a runs from the end of one cut to the start of the next; a last cut lies at a's own end.
CREATE OR REPLACE MACRO subtract(__enhdb_a, __enhdb_b) AS TABLE
WITH __enhdb_kept AS MATERIALIZED (
    FROM __enhdb_numbered(__enhdb_a) WHERE start < "end"
),
__enhdb_keys AS NOT MATERIALIZED (SELECT chrom, start, "end", __enhdb_row FROM __enhdb_kept),
__enhdb_cover AS MATERIALIZED (SELECT chrom, start, "end" FROM merge_intervals(__enhdb_b)),
__enhdb_cuts AS (
    SELECT __enhdb_row, start_b AS cut_start, end_b AS cut_end FROM __enhdb_pairs('__enhdb_keys', '__enhdb_cover')
    UNION ALL
    SELECT __enhdb_row, "end", "end" + 1 FROM __enhdb_keys
),
__enhdb_pieces AS (
    SELECT __enhdb_row, lag(cut_end) OVER (PARTITION BY __enhdb_row ORDER BY cut_start) AS piece_start, cut_start AS piece_end
    FROM __enhdb_cuts
)
SELECT a.* EXCLUDE (__enhdb_row) REPLACE (greatest(a.start, pieces.piece_start) AS start, pieces.piece_end AS "end")
FROM __enhdb_kept AS a
JOIN __enhdb_pieces AS pieces USING (__enhdb_row)
WHERE greatest(a.start, pieces.piece_start) < pieces.piece_end;

-- For each row of a, the nearest of its candidates. The sort key's high half is the gap or, for an overlap, a negative
-- number that rises with the start; its low half breaks ties.
CREATE OR REPLACE MACRO __enhdb_closest(__enhdb_candidates) AS TABLE
SELECT __enhdb_row, arg_min_null(COLUMNS('_b$'), CASE
    WHEN end_b <= a_start THEN (a_start - end_b) * 4294967296 - (end_b - start_b)
    ELSE (start_b - a_end) * 4294967296 + (end_b - start_b)
END), greatest(0, min(greatest(start_b - a_end, a_start - end_b)) + 1) AS distance
FROM query_table(__enhdb_candidates)
GROUP BY __enhdb_row;

-- `distance` is 0 for an overlap and the gap plus 1 otherwise; a tie goes to the first by start, then end.
-- Nothing sorts b. An overlap join finds most answers: within 500 bp of a short row, or on a long row's first 2 kb.
-- For the rest, b is indexed by the 32 kb block in which each interval starts. The answer then starts in the row's own
-- block, or first in the next block that has any, or is the one that reaches furthest from an earlier block.
CREATE OR REPLACE MACRO nearest(__enhdb_a, __enhdb_b) AS TABLE
SELECT * NOT ILIKE 'distance' FROM __enhdb_header(__enhdb_a)
UNION ALL BY NAME FROM (
    WITH __enhdb_rows AS MATERIALIZED (FROM __enhdb_numbered(__enhdb_a)),
    __enhdb_spans AS NOT MATERIALIZED (
        SELECT chrom::VARCHAR AS chrom, start AS a_start, "end" AS a_end, __enhdb_row FROM __enhdb_rows WHERE start < "end"
    ),
    __enhdb_searched AS NOT MATERIALIZED (
        SELECT *, CASE WHEN a_end - a_start > 2000 THEN a_start ELSE a_start - 500 END AS start,
            CASE WHEN a_end - a_start > 2000 THEN a_start + 2000 ELSE a_end + 500 END AS "end"
        FROM __enhdb_spans
    ),
    __enhdb_nearby AS NOT MATERIALIZED (FROM __enhdb_pairs('__enhdb_searched', __enhdb_b)),
    __enhdb_near AS MATERIALIZED (FROM __enhdb_closest('__enhdb_nearby')),
    __enhdb_unanswered AS MATERIALIZED (
        SELECT *, a_start >> 15 AS own_block FROM __enhdb_spans ANTI JOIN __enhdb_near USING (__enhdb_row)
    ),
    __enhdb_blocks AS MATERIALIZED (
        -- The running maximum of the ends, with the first block to reach it in the low 24 bits.
        SELECT chrom::VARCHAR AS chrom, block, first_start,
            max(reach * 16777216 - block) OVER (PARTITION BY chrom ORDER BY block) AS furthest
        FROM (
            SELECT chrom, start >> 15 AS block, min(start) AS first_start, max("end") AS reach
            FROM __enhdb_numeric(__enhdb_b)
            WHERE start < "end"
            GROUP BY ALL
        )
    ),
    __enhdb_probes AS MATERIALIZED (
        SELECT a.chrom, a_start, a_end, __enhdb_row,
            unnest([own_block, -below.furthest & 16777215, above.block]) AS block,
            unnest([-1, (below.furthest - 1) >> 24, -1]) AS ends_after,
            unnest([(own_block + 1) << 15, a_start, above.first_start]) AS starts_by
        FROM __enhdb_unanswered AS a
        ASOF LEFT JOIN __enhdb_blocks AS below ON a.chrom = below.chrom AND a.own_block > below.block
        ASOF LEFT JOIN __enhdb_blocks AS above ON a.chrom = above.chrom AND a.own_block < above.block
    ),
    __enhdb_distant AS NOT MATERIALIZED (
        SELECT a.__enhdb_row, a.a_start, a.a_end, COLUMNS(b.*) AS '\0_b'
        FROM __enhdb_probes AS a
        JOIN __enhdb_numeric(__enhdb_b) AS b
            ON a.chrom = b.chrom::VARCHAR AND a.block = b.start >> 15 AND a.ends_after < b."end" AND b.start <= a.starts_by
        WHERE b.start < b."end"
    )
    SELECT answers.* EXCLUDE (__enhdb_row), a.* EXCLUDE (__enhdb_row)
    FROM __enhdb_rows AS a
    LEFT JOIN (FROM __enhdb_near UNION ALL FROM __enhdb_closest('__enhdb_distant')) AS answers USING (__enhdb_row)
);
