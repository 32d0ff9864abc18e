-- Where the marks of $sample have records. With $methylation, its CpGs count too.
SELECT chrom, start, "end" FROM covered_spans WHERE lower(sample) = lower($sample)
UNION ALL
SELECT chrom, min(start), max("end")
FROM methylation
WHERE $methylation::BOOLEAN AND lower(sample) = lower($sample)
GROUP BY chrom, start // 100000;
