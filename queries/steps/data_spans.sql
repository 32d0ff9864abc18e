-- Where each input of $sample has records. With $methylation, its CpGs count too.
SELECT mark AS input, chrom, start, "end" FROM covered_spans WHERE lower(sample) = lower($sample)
UNION ALL
SELECT NULL, chrom, min(start), max("end")
FROM methylation
WHERE $methylation::BOOLEAN AND lower(sample) = lower($sample)
GROUP BY chrom, start // 100000;
