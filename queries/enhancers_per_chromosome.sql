-- How many enhancers does each chromosome have, and how densely?
SELECT run, chrom, count(*) AS enhancers, count(*) / (length / 1e6) AS per_mb
FROM predictions JOIN chroms USING (chrom)
GROUP BY run, chrom, length, chrom_number
ORDER BY run, chrom_number;
