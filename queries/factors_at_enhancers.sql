-- What share of the enhancers does each of the sample's peak sets touch?
WITH bound AS (
    SELECT run, target_b AS target, count(DISTINCT (chrom, start, "end")) AS enhancers
    FROM overlap('predictions', 'peaks')
    WHERE lower(sample) = lower(sample_b)
    GROUP BY ALL
)
SELECT run, target, enhancers, enhancers / calls AS share
FROM bound JOIN (SELECT run, count(*) AS calls FROM predictions GROUP BY run) USING (run)
ORDER BY run, share DESC;
