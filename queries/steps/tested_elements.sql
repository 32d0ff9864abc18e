-- The VISTA and reporter elements centred in the scanned region, each with the best score of a run within 500 bp:
-- of its windows or, if it has none, of its calls. NULL is lower than any score.
CREATE OR REPLACE MACRO tested_elements(region_table, for_run, for_sample) AS TABLE
WITH tested AS (
    SELECT row_number() OVER (ORDER BY chrom, start, "end") AS element, *
    FROM (FROM annotated('vista', for_sample) UNION ALL FROM annotated('reporter', for_sample))
    WHERE status IN ('positive', 'negative')
),
middles AS (
    SELECT element, annotation, status, start AS low, "end" AS high,
        chrom, (start + "end") // 2 AS start, (start + "end") // 2 + 1 AS "end"
    FROM tested
),
scanned AS MATERIALIZED (
    SELECT element, annotation, status, trained_b AS trained, chrom, low - 500 AS start, high + 500 AS "end"
    FROM overlap('middles', region_table)
),
scored AS (
    SELECT chrom, centre AS start, centre + 1 AS "end", score FROM scores WHERE run = for_run
    UNION ALL
    SELECT chrom, start, "end", score FROM predictions WHERE run = for_run AND NOT EXISTS (FROM scores WHERE run = for_run)
),
best AS (SELECT element, max(score_b) AS score FROM overlap('scanned', 'scored') GROUP BY element)
SELECT annotation, trained, status = 'positive' AS positive, score FROM scanned LEFT JOIN best USING (element);

-- For example:
WITH region AS (FROM scan_regions WHERE run = $run) FROM tested_elements('region', $run, $sample);
