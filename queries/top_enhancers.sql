-- Which are each run's ten best enhancers?
SELECT run, chrom, start, "end", summit, score
FROM predictions
QUALIFY row_number() OVER (PARTITION BY run ORDER BY score DESC, chrom, start) <= 10
ORDER BY run, score DESC;
