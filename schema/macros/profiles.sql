-- Signal around loci, by an equi-join on the genome-wide bin number.

-- Each chromosome's number of bins, and the genome-wide number of its first.
CREATE OR REPLACE MACRO __enhdb_chrom_bins() AS TABLE
SELECT chrom, (length + bin_size() - 1) // bin_size() AS bins, (sum(bins) OVER (ORDER BY chrom_number) - bins)::BIGINT AS first_bin
FROM chroms;

-- The signal summed over the bases of each `locus`, which has a span, a sample and a mark. One with none is left out.
-- The join is on blocks of 32 bins, as neighbouring rows then look up one key, which stays in the processor's cache.
CREATE OR REPLACE MACRO __enhdb_signal_totals(__enhdb_loci) AS TABLE
WITH __enhdb_blocks AS MATERIALIZED (
    SELECT locus, sample, mark, start + first_bin * bin_size() AS low, "end" + first_bin * bin_size() AS high,
        unnest(range((low // bin_size()) >> 5, (((high - 1) // bin_size()) >> 5) + 1)) AS block
    FROM query_table(__enhdb_loci) JOIN __enhdb_chrom_bins() USING (chrom)
),
__enhdb_shares AS (
    SELECT locus, value, least(high, (bin + 1) * bin_size()) - greatest(low, bin * bin_size()) AS bases
    FROM signal JOIN __enhdb_blocks AS blocks ON signal.sample = blocks.sample AND signal.mark = blocks.mark AND bin >> 5 = block
)
-- Whole numbers add up to the same in any order, so that a repeat gives the very same table.
SELECT locus, sum(round(value * 1e6)::HUGEINT * bases) / 1e6 AS total FROM __enhdb_shares WHERE bases > 0 GROUP BY locus;

-- A window is a whole number of bins, centred on the bin of the locus's `summit`, or else of its midpoint.
-- `__enhdb_bin` is NULL off the chromosome's ends.
CREATE OR REPLACE MACRO __enhdb_window_bins(__enhdb_loci, __enhdb_window_bp) AS TABLE
WITH __enhdb_centres AS (
    -- A column takes precedence over an alias of the same name.
    SELECT __enhdb_locus, chrom, (start::BIGINT + "end"::BIGINT) // 2 AS summit,
        coalesce(summit::BIGINT, (start::BIGINT + "end"::BIGINT) // 2) // bin_size() AS __enhdb_centre
    FROM query_table(__enhdb_loci) AS __enhdb_locus
),
__enhdb_steps AS (
    SELECT unnest(range(n)) - n // 2 AS step FROM (SELECT ceil(__enhdb_window_bp / bin_size())::BIGINT AS n)
)
SELECT __enhdb_locus, step * bin_size() AS offset_bp,
    CASE WHEN __enhdb_centre + step BETWEEN 0 AND bins - 1 THEN first_bin + __enhdb_centre + step END AS __enhdb_bin
FROM __enhdb_centres
LEFT JOIN __enhdb_chrom_bins() USING (chrom)
CROSS JOIN __enhdb_steps;

-- One row for each locus, mark and bin. `value` is 0 where there is no signal, and NULL off the chromosome.
CREATE OR REPLACE MACRO profiles(__enhdb_loci, __enhdb_sample, __enhdb_window_bp) AS TABLE
SELECT * NOT ILIKE 'mark'
FROM (SELECT * NOT ILIKE 'offset_bp' FROM (SELECT * NOT ILIKE 'value' FROM __enhdb_header(__enhdb_loci)))
UNION ALL BY NAME FROM (
    WITH __enhdb_bins AS MATERIALIZED (FROM __enhdb_window_bins(__enhdb_loci, __enhdb_window_bp)),
    __enhdb_marks AS (
        SELECT CASE WHEN count(*) > 0 THEN list(DISTINCT mark) ELSE error('profiles: the sample has no signal') END AS marks
        FROM covered_spans
        WHERE lower(sample) = lower(__enhdb_sample)
    ),
    __enhdb_values AS (
        SELECT mark, bin, value
        FROM signal
        WHERE lower(sample) = lower(__enhdb_sample) AND bin IN (SELECT __enhdb_bin FROM __enhdb_bins)
    )
    SELECT marks.mark, bins.offset_bp,
        CASE WHEN bins.__enhdb_bin IS NOT NULL THEN coalesce(found.value, 0) END AS value,
        unnest(bins.__enhdb_locus)
    FROM __enhdb_bins AS bins
    CROSS JOIN (SELECT unnest(marks) AS mark FROM __enhdb_marks) AS marks
    LEFT JOIN __enhdb_values AS found ON found.bin = bins.__enhdb_bin AND found.mark = marks.mark
);
