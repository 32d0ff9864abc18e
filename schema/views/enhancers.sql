-- One row for each call of a run, or with NULL of every run, with all that the store knows of it.
CREATE OR REPLACE MACRO enhancers_in(for_run) AS TABLE
WITH calls AS MATERIALIZED (
    SELECT run, sample, chrom, start, "end", summit, score, class,
        row_number() OVER (PARTITION BY run ORDER BY score DESC, chrom_number, start, "end", summit) AS rank
    FROM predictions JOIN chroms USING (chrom)
    WHERE for_run IS NULL OR run = for_run
),
summits AS (SELECT run, rank, sample, chrom, summit AS start, summit + 1 AS "end" FROM calls),
-- The mark that best shows an enhancer's activity, of those that the sample has.
lead_marks AS MATERIALIZED (
    SELECT sample, first(mark ORDER BY NOT regexp_matches(mark, '(?i)K27ac'), NOT regexp_matches(mark, '(?i)atac|dnase|dhs'),
        NOT regexp_matches(mark, '(?i)K4me1'), mark) AS signal_mark
    FROM covered_spans
    WHERE sample IN (SELECT sample FROM calls)
    GROUP BY sample
),
measured AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY run, rank) AS locus, run, rank, chrom, start, "end", sample, signal_mark AS mark
    FROM calls JOIN lead_marks USING (sample)
),
sums AS (SELECT run, rank, total FROM __enhdb_signal_totals('measured') JOIN measured USING (locus)),
verdicts AS (SELECT run, sample, chrom, start, "end", summit, bool_or(supported) AS supported FROM validation GROUP BY ALL),
genes AS (
    SELECT run, chrom, start, "end",
        first(gene ORDER BY score DESC, gene) AS gene,
        max(score) AS gene_score,
        first(distance ORDER BY score DESC, gene) AS gene_distance,
        bool_or(linked) AS gene_linked,
        string_agg(gene, ',' ORDER BY score DESC, gene) FILTER (linked) AS genes
    FROM (SELECT DISTINCT run, chrom, start, "end", gene, score, distance, linked FROM links WHERE for_run IS NULL OR run = for_run)
    GROUP BY ALL
),
-- A contrast bears on the calls that it tested, and on those of its two samples. The most significant is shown.
changes AS (
    SELECT run, rank, contrast_b AS contrast, log2_fold_change_b AS log2_fold_change, q_value_b AS q_value, change_b AS change
    FROM overlap('summits', 'differential') AS pairs
    WHERE run = run_b OR EXISTS (FROM size_factors AS own WHERE own.contrast = pairs.contrast_b AND own.sample = pairs.sample)
    QUALIFY row_number() OVER (PARTITION BY run, rank ORDER BY q_value_b, abs(log2_fold_change_b) DESC, contrast_b, start_b) = 1
),
stitchings AS (
    SELECT parameters ->> 'run' AS source_run, chrom, start, "end", super
    FROM stitched JOIN datasets ON dataset = 'run/' || run
    WHERE NOT stale
),
supers AS (SELECT run, rank, bool_or(super_b) AS super_enhancer FROM overlap('summits', 'stitchings') WHERE run = source_run_b GROUP BY ALL)
SELECT run, sample, chrom, start, "end", summit, rank, score, class,
    CASE WHEN signal_mark IS NOT NULL THEN round(coalesce(total, 0) / ("end" - start), 4) END AS signal, signal_mark,
    supported, gene, gene_score, gene_distance, gene_linked, genes, contrast, log2_fold_change, q_value, change, super_enhancer
FROM calls
LEFT JOIN lead_marks USING (sample)
LEFT JOIN sums USING (run, rank)
LEFT JOIN verdicts USING (run, sample, chrom, start, "end", summit)
LEFT JOIN genes USING (run, chrom, start, "end")
LEFT JOIN changes USING (run, rank)
LEFT JOIN supers USING (run, rank);

CREATE OR REPLACE VIEW enhancers AS FROM enhancers_in(NULL);
