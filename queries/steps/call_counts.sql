-- One library's fragments and summed signal in each call. A call has the bins whose middles it holds or, if it is too
-- short to hold any, the bin at its own middle.
CREATE OR REPLACE MACRO call_counts(calls_table, for_sample, for_mark, for_replicate) AS TABLE
WITH call_edges AS (
    SELECT chrom, start, "end", first_bin AS before,
        (start + (bin_size() - 1) // 2) // bin_size() AS low, ("end" + (bin_size() - 1) // 2) // bin_size() AS high
    FROM (SELECT DISTINCT chrom::VARCHAR AS chrom, start, "end" FROM query_table(calls_table)) JOIN __enhdb_chrom_bins() USING (chrom)
),
call_ranges AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY chrom, start, "end") AS call_number, chrom, start, "end", greatest(high - low, 1) AS bins,
        before + CASE WHEN high > low THEN low ELSE (start + "end") // 2 // bin_size() END AS first_bin
    FROM call_edges
),
call_sums AS (
    SELECT call_number, sum(count) AS fragments, sum(value::DOUBLE) AS signal
    FROM library_signal JOIN (SELECT call_number, unnest(range(first_bin, first_bin + bins)) AS bin FROM call_ranges) USING (bin)
    WHERE sample = for_sample AND mark = for_mark AND replicate = for_replicate
    GROUP BY call_number
)
SELECT chrom, start, "end", bins, coalesce(fragments, 0)::DOUBLE AS fragments, coalesce(signal, 0) AS signal
FROM call_ranges LEFT JOIN call_sums USING (call_number);

-- For example:
WITH calls AS (FROM predictions WHERE run = $run)
FROM call_counts('calls', $sample, $mark, '1');
