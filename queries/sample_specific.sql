-- Which enhancers belong to one sample or group alone? Needs `consensus`.
SELECT run, specific_to, chrom, start, "end", max(score) FILTER (called) AS score, max(score) FILTER (NOT called) AS best_elsewhere
FROM consensus_scores
WHERE specific_to IS NOT NULL
GROUP BY ALL
ORDER BY run, specific_to, best_elsewhere, score DESC, chrom, start;
