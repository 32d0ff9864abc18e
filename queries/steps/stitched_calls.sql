-- A run's calls, joined across gaps, with the total signal of a mark over each result.
CREATE OR REPLACE MACRO stitched_calls(for_run, gap_bp, for_sample, for_mark) AS TABLE
WITH calls AS (SELECT chrom, start, "end", summit, score FROM predictions WHERE run = for_run),
reaching AS (SELECT chrom, start, "end" + gap_bp::BIGINT AS "end" FROM calls),
joined AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY chrom, start) AS locus, chrom, start, "end" - gap_bp::BIGINT AS "end", interval_count AS calls,
        for_sample AS sample, for_mark AS mark
    FROM merge_intervals('reaching')
),
summits AS (SELECT locus, first(summit_b ORDER BY score_b DESC, summit_b) AS summit FROM overlap('joined', 'calls') GROUP BY locus)
SELECT chrom, start, "end", calls, summit, greatest(total, 0) AS signal
FROM joined JOIN summits USING (locus) LEFT JOIN __enhdb_signal_totals('joined') USING (locus)
ORDER BY signal DESC, chrom, start;

-- For example:
FROM stitched_calls($run, 12500, $sample, $mark);
