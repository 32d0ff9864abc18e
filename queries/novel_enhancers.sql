-- Which are the 50 best calls with no open, p300 or TF peak nearby, and no FANTOM5 enhancer? Needs `validate`.
SELECT run, chrom, start, "end", summit, score
FROM validation
WHERE status = 'unknown' AND fantom IS NOT TRUE
QUALIFY row_number() OVER (PARTITION BY run ORDER BY score DESC, chrom, start) <= 50
ORDER BY run, score DESC;
