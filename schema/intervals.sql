-- Interval macros. Each takes the names of tables, views or CTEs with chrom, start and "end".
-- An empty interval overlaps nothing. Internal names start with __enhdb_ so that none captures a user's.

-- One row for each 16 kb tile that an interval touches. DuckDB joins on `chrom =` and two inequalities in
-- quadratic time; on (chrom, tile) it is linear.
CREATE OR REPLACE MACRO __enhdb_tiled(__enhdb_table) AS TABLE
SELECT *, unnest(range(start >> 14, (("end" - 1) >> 14) + 1)) AS __enhdb_tile
FROM query_table(__enhdb_table)
WHERE start < "end";

CREATE OR REPLACE MACRO overlap(__enhdb_a, __enhdb_b) AS TABLE
SELECT
    a.* EXCLUDE (__enhdb_tile),
    COLUMNS(b.* EXCLUDE (__enhdb_tile)) AS '\0_b',
    least(a."end", b."end") - greatest(a.start, b.start) AS overlap_bp
FROM __enhdb_tiled(__enhdb_a) AS a
JOIN __enhdb_tiled(__enhdb_b) AS b
    ON a.chrom = b.chrom AND a.__enhdb_tile = b.__enhdb_tile AND a.start < b."end" AND b.start < a."end"
-- A pair can meet in many tiles; keep it in that of its later start.
WHERE greatest(a.start, b.start) >> 14 = a.__enhdb_tile;

CREATE OR REPLACE MACRO count_overlaps(__enhdb_a, __enhdb_b) AS TABLE
WITH __enhdb_rows AS MATERIALIZED (SELECT *, row_number() OVER () AS __enhdb_row FROM query_table(__enhdb_a)),
__enhdb_keys AS (SELECT chrom, start, "end", __enhdb_row FROM __enhdb_rows),
__enhdb_counts AS (SELECT __enhdb_row, count(*) AS n FROM overlap('__enhdb_keys', __enhdb_b) GROUP BY ALL)
SELECT a.* EXCLUDE (__enhdb_row), coalesce(counts.n, 0) AS overlap_count
FROM __enhdb_rows AS a
LEFT JOIN __enhdb_counts AS counts USING (__enhdb_row);

CREATE OR REPLACE MACRO merge_intervals(__enhdb_a) AS TABLE
WITH __enhdb_distinct AS (
    SELECT chrom, start, max("end") AS "end", count(*) AS n FROM query_table(__enhdb_a) WHERE start < "end" GROUP BY ALL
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

-- What b leaves of a is a's overlap with the gaps between b's intervals.
CREATE OR REPLACE MACRO subtract(__enhdb_a, __enhdb_b) AS TABLE
WITH __enhdb_kept AS MATERIALIZED (
    SELECT *, row_number() OVER () AS __enhdb_row FROM query_table(__enhdb_a) WHERE start < "end"
),
__enhdb_keys AS (SELECT chrom, start, "end", __enhdb_row FROM __enhdb_kept),
__enhdb_cover AS (SELECT chrom, start, "end" FROM merge_intervals(__enhdb_b)),
__enhdb_cuts AS (
    SELECT __enhdb_row, start_b AS cut_start, end_b AS cut_end FROM overlap('__enhdb_keys', '__enhdb_cover')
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

-- `distance` is 0 for an overlap and the gap plus 1 otherwise; a tie goes to the first by start, then end.
-- Nothing sorts b. The answer touches the row's own 4 kb tiles, or ends last before them, or starts first after them.
CREATE OR REPLACE MACRO nearest(__enhdb_a, __enhdb_b) AS TABLE
WITH __enhdb_rows AS MATERIALIZED (SELECT *, row_number() OVER () AS __enhdb_row FROM query_table(__enhdb_a)),
__enhdb_landmarks AS MATERIALIZED (
    SELECT chrom, min(start) AS first_start, max(max("end")) OVER (PARTITION BY chrom ORDER BY start >> 12) AS last_end
    FROM query_table(__enhdb_b)
    WHERE start < "end"
    GROUP BY chrom, start >> 12
),
__enhdb_widened AS (
    SELECT chrom, start AS a_start, "end" AS a_end, __enhdb_row,
        (start >> 12) << 12 AS low, ((("end"::BIGINT - 1) >> 12) + 1) << 12 AS high
    FROM __enhdb_rows
    WHERE start < "end"
),
__enhdb_probes AS (
    SELECT a.chrom, a_start, a_end, __enhdb_row,
        unnest([low, CASE WHEN below.last_end <= low THEN below.last_end - 1 END, above.first_start]) AS start,
        unnest([high, below.last_end, above.first_start + 1]) AS "end"
    FROM __enhdb_widened AS a
    ASOF LEFT JOIN __enhdb_landmarks AS below ON a.chrom = below.chrom AND a.low > below.first_start
    ASOF LEFT JOIN __enhdb_landmarks AS above ON a.chrom = above.chrom AND a.high <= above.first_start
),
__enhdb_best AS (
    SELECT __enhdb_row, min({
        distance: greatest(0, start_b - a_end + 1, a_start - end_b + 1),
        start: start_b,
        "end": end_b,
        found: struct_pack(*COLUMNS('_b$'))
    }) AS best
    FROM overlap('__enhdb_probes', __enhdb_b)
    GROUP BY __enhdb_row
)
SELECT a.* EXCLUDE (__enhdb_row), unnest(winners.best.found), winners.best.distance AS distance
FROM __enhdb_rows AS a
LEFT JOIN __enhdb_best AS winners USING (__enhdb_row);
