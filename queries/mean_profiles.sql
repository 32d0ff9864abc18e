-- What does each mark look like around a run's enhancers? Needs --params run=NAME,sample=NAME.
WITH loci AS (
    SELECT chrom, start, "end", summit FROM predictions WHERE lower(run) = lower($run) ORDER BY score DESC, chrom, start LIMIT 2000
)
SELECT mark, offset_bp, avg(value) AS mean FROM profiles('loci', $sample, 6000) GROUP BY ALL ORDER BY mark, offset_bp;
