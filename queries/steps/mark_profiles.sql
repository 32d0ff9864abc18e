-- The non-zero signal of one mark around numbered `loci`: `profiles` without its zeros.
SELECT bins.__enhdb_locus.locus, bins.offset_bp, signal.value
FROM __enhdb_window_bins('loci', $window_bp) AS bins
JOIN signal ON signal.bin = bins.__enhdb_bin
WHERE signal.mark = $mark AND signal.sample = $sample;
