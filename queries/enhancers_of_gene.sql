-- Which enhancers may regulate a gene? Needs `genes`, and --params gene=NAME.
SELECT DISTINCT run, gene, chrom, start, "end", summit, distance, score
FROM gene_links JOIN predictions USING (run, chrom, start, "end", summit)
WHERE lower(gene) = lower($gene)
ORDER BY run, abs(distance);
