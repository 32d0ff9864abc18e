-- Where the sequence is loaded, less its runs of N and the blacklist.
WITH loaded AS (SELECT chrom, 0 AS start, length AS "end" FROM chroms SEMI JOIN sequence_chroms USING (chrom)),
unusable AS (SELECT chrom, start, "end" FROM annotated('blacklist', $sample) UNION ALL FROM sequence_gaps)
FROM subtract('loaded', 'unusable');
