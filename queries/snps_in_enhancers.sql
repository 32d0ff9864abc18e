-- Which SNPs of the `snp` annotations fall in an enhancer?
WITH snps AS (SELECT annotation, chrom, start, "end", name FROM annotations WHERE kind = 'snp')
SELECT run, annotation_b AS snp_list, name_b AS snp, chrom, start_b + 1 AS position, start, "end", score
FROM overlap('predictions', 'snps')
ORDER BY run, score DESC, position;
