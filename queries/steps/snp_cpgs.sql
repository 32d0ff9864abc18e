-- The CpGs of $sample with a SNP on their C or their G.
WITH cpgs AS (SELECT chrom, start, "end" FROM methylation WHERE sample = $sample),
-- A 16 kb tile holds hundreds of each, so join on the bases themselves.
snp_bases AS (SELECT chrom, unnest(range(start - 1, "end")) AS start FROM annotated('snp', $sample))
SELECT chrom, start FROM cpgs SEMI JOIN snp_bases USING (chrom, start);
