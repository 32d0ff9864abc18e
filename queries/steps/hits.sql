-- For each of `loci` and each kind of `evidence`, whether it hits. A set with nothing on a chromosome did not
-- assay it, so loci there get no row; but super-enhancers are rare, and `scaffolds` short, enough for true absence.
WITH probes AS (
    SELECT locus, reach, chrom,
        CASE WHEN reach IS NULL THEN start ELSE summit - reach END AS start,
        CASE WHEN reach IS NULL THEN "end" ELSE summit + greatest(reach, 1) END AS "end"
    FROM loci, (SELECT DISTINCT reach FROM evidence)
),
found AS (
    SELECT DISTINCT locus, measure_b AS measure, evidence_b AS evidence, true AS hit
    FROM overlap('probes', 'evidence')
    WHERE reach IS NOT DISTINCT FROM reach_b
),
present AS MATERIALIZED (SELECT DISTINCT measure, evidence, chrom FROM evidence),
assayed AS (
    FROM present
    UNION
    FROM (SELECT DISTINCT measure, evidence FROM present SEMI JOIN scaffolds USING (chrom)), scaffolds
    UNION
    SELECT measure, evidence, chrom
    FROM (SELECT DISTINCT measure, evidence FROM present WHERE measure = 'in super-enhancer'), (SELECT DISTINCT chrom FROM loci)
)
SELECT locus, measure, evidence, coalesce(hit, false) AS hit
FROM loci
JOIN assayed USING (chrom)
LEFT JOIN found USING (locus, measure, evidence);
