-- Which confident calls does no peak set or catalogue know of? Needs `validate`.
SELECT run, chrom, start, "end", summit, score
FROM validation
WHERE status = 'unknown' AND fantom IS NOT TRUE
QUALIFY row_number() OVER (PARTITION BY run ORDER BY score DESC, chrom, start) <= 50
ORDER BY run, score DESC;
