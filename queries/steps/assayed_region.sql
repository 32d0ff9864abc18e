-- Where $sample has data, from data_spans: everything but stretches of 500 kb or more with no record,
-- unless an `assayed` annotation says otherwise; and never the blacklist or a run of N.
WITH reaching AS (SELECT chrom, start, "end" + 499999 AS "end" FROM data_spans),
guessed AS (
    SELECT chrom,
        CASE WHEN start < 500000 THEN 0 ELSE start END AS start,
        CASE WHEN "end" >= length THEN length ELSE "end" - 499999 END AS "end"
    FROM merge_intervals('reaching') JOIN chroms USING (chrom)
),
stated AS (SELECT chrom, start, "end" FROM annotated('assayed', $sample)),
assayed AS (
    SELECT chrom, start, "end" FROM merge_intervals('stated')
    UNION ALL
    FROM guessed WHERE NOT EXISTS (FROM stated)
),
excluded AS (FROM unusable($sample))
FROM subtract('assayed', 'excluded');
