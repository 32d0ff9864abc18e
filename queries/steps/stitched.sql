-- The calls of $run, joined across gaps of up to $gap bp, with the total signal of $mark over each result.
WITH calls AS (SELECT chrom, start, "end", summit, score FROM predictions WHERE run = $run),
reaching AS (SELECT chrom, start, "end" + $gap::BIGINT AS "end" FROM calls),
joined AS MATERIALIZED (SELECT chrom, start, "end" - $gap::BIGINT AS "end", interval_count AS calls FROM merge_intervals('reaching')),
track AS (SELECT chrom, start, "end", value FROM signal WHERE sample = $sample AND mark = $mark),
totals AS (SELECT chrom, start, sum(value_b::DOUBLE * overlap_bp) AS signal FROM overlap('joined', 'track') GROUP BY ALL),
summits AS (
    SELECT chrom, start, first(summit_b ORDER BY score_b DESC, summit_b) AS summit FROM overlap('joined', 'calls') GROUP BY ALL
)
SELECT joined.*, summit, greatest(signal, 0) AS signal
FROM joined JOIN summits USING (chrom, start) LEFT JOIN totals USING (chrom, start)
ORDER BY signal DESC, chrom, start;
