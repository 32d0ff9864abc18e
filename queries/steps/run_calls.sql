-- A run's calls in genome order.
SELECT chrom, start, "end", summit, score, run, model, sample
FROM predictions JOIN chroms USING (chrom)
WHERE run = $run
ORDER BY chrom_number, start, "end";
