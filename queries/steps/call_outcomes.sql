-- One row for each locus and each question that can be asked of it, from `hits` and `verdicts`.
WITH outcomes AS (
    SELECT locus, measure, evidence, hit FROM hits WHERE measure NOT IN ('flag', 'marker')
    UNION ALL
    SELECT locus, 'status', wanted, status = wanted
    FROM verdicts, unnest(['validated', 'misclassified', 'unknown']) AS statuses(wanted)
    UNION ALL
    SELECT locus, 'category', wanted, category IS NOT DISTINCT FROM wanted
    FROM verdicts, (
        VALUES ('p300+/-DHS', ['p300']), ('DHS only', ['open']), ('TF+DHS', ['tf', 'open']), ('TF only', ['tf']),
            ('TF+p300', ['tf', 'p300']), ('p300+DHS+TF', ['p300', 'open', 'tf'])
    ) AS categories(wanted, needs)
    WHERE status IS NOT NULL AND list_has_all((SELECT list(DISTINCT evidence) FROM hits WHERE measure = 'marker'), needs)
    UNION ALL
    SELECT locus, 'FANTOM5', 'among validated calls', fantom FROM verdicts WHERE status = 'validated'
    UNION ALL
    SELECT locus, 'conserved', 'among summits outside exons', conserved FROM verdicts WHERE NOT in_exon
    UNION ALL
    SELECT locus, 'distance to TSS', band, tss_distance > low AND tss_distance <= high
    FROM verdicts, (
        VALUES ('0-2.5 kb', -1, 2500), ('2.5-10 kb', 2500, 10000), ('10-100 kb', 10000, 100000), ('over 100 kb', 100000, 2147483647)
    ) AS bands(band, low, high)
)
SELECT trained, is_random, measure, evidence, count(*) FILTER (hit) AS hits, count(*) AS total
FROM outcomes JOIN loci USING (locus)
WHERE hit IS NOT NULL
GROUP BY ALL;
