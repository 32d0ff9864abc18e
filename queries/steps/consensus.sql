-- The calls of several runs, joined where the 1 kb windows on their summits overlap or touch, with a row for each
-- run. Its score is that of its call there, else of its best window, else 0; NULL outside what it scanned.
CREATE OR REPLACE MACRO consensus(runs_table, calls_table, scanned_table) AS TABLE
WITH windows AS (SELECT run, score, summit, chrom, greatest(summit - 500, 0) AS start, summit + 500 AS "end" FROM query_table(calls_table)),
joined AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY chrom, start) AS enhancer, chrom, start, least("end", length) AS "end"
    FROM merge_intervals('windows') JOIN chroms USING (chrom)
),
members AS MATERIALIZED (SELECT enhancer, run_b AS run, score_b AS score, summit_b AS summit FROM overlap('joined', 'windows')),
enhancers AS MATERIALIZED (
    FROM joined JOIN (SELECT enhancer, first(summit ORDER BY score DESC, summit) AS summit FROM members GROUP BY enhancer) USING (enhancer)
),
summits AS (SELECT enhancer, chrom, summit AS start, summit + 1 AS "end" FROM enhancers),
centres AS (SELECT run, score, chrom, centre AS start, centre + 1 AS "end" FROM scores SEMI JOIN query_table(runs_table) USING (run)),
called AS (SELECT enhancer, run, max(score) AS call_score FROM members GROUP BY ALL),
seen AS (SELECT enhancer, run_b AS run, max(score_b) AS window_score FROM overlap('joined', 'centres') GROUP BY ALL),
covered AS (SELECT DISTINCT enhancer, run_b AS run, 0 AS floor_score FROM overlap('summits', scanned_table)),
grid AS (
    SELECT enhancers.*, runs.*, call_score IS NOT NULL AS called, coalesce(call_score, window_score, floor_score) AS score
    FROM enhancers CROSS JOIN query_table(runs_table) AS runs
    LEFT JOIN called USING (enhancer, run)
    LEFT JOIN seen USING (enhancer, run)
    LEFT JOIN covered USING (enhancer, run)
),
-- Specific: every run of one group calls it, and every other run looked and scores it under a quarter of the best.
groups AS (
    SELECT enhancer, "group", bool_and(called) AS all_call, bool_and(NOT called AND coalesce(score <= best / 4, false)) AS none_call
    FROM (SELECT *, max(score) OVER (PARTITION BY enhancer) AS best FROM grid)
    GROUP BY ALL
),
specific AS (
    SELECT enhancer, any_value("group") FILTER (all_call) AS specific_to
    FROM groups
    GROUP BY enhancer
    HAVING count(*) > 1 AND count(*) FILTER (all_call) = 1 AND count(*) FILTER (none_call) = count(*) - 1
)
SELECT chrom, start, "end", summit, run AS source_run, sample, score, called, specific_to,
    count(DISTINCT sample) FILTER (called) OVER (PARTITION BY enhancer) AS samples_called
FROM grid LEFT JOIN specific USING (enhancer)
ORDER BY source_run;

-- For example:
WITH runs AS (SELECT DISTINCT run, sample, sample AS "group" FROM predictions)
FROM consensus('runs', 'predictions', 'scan_regions');
