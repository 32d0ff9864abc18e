-- Where the sequence is loaded, less its runs of N and the blacklist.
WITH loaded AS (SELECT chrom, 0 AS start, length AS "end" FROM chroms SEMI JOIN sequence_chroms USING (chrom)),
excluded AS (FROM unusable($sample))
FROM subtract('loaded', 'excluded');
