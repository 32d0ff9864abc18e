-- Are the enhancers less methylated than the genome?
WITH inside AS (
    SELECT run, sample_b AS sample, count(*) AS cpgs, avg(level_b) AS level_in_enhancers
    FROM overlap('predictions', 'methylation')
    WHERE lower(sample) = lower(sample_b)
    GROUP BY ALL
)
FROM inside JOIN (SELECT sample, avg(level) AS level_overall FROM methylation GROUP BY sample) USING (sample)
ORDER BY run;
