-- Methylation, peaks and scores within $reach bp of the summits of a few numbered `loci`, in kb from the summit.
WITH tracks AS (
    SELECT 'Methylation' AS track, NULL AS name, chrom, start, "end", level AS value FROM methylation WHERE lower(sample) = lower($sample)
    UNION ALL
    SELECT 'Peaks', target, chrom, start, "end", dense_rank() OVER (ORDER BY role NOT IN ('p300', 'open'), target) - 1 AS value
    FROM peaks
    WHERE lower(sample) = lower($sample)
    QUALIFY value < 4
    UNION ALL
    SELECT 'Score', NULL, chrom, centre, centre + 1, score FROM scores WHERE run = $run
    UNION ALL
    SELECT 'Score', NULL, chrom, summit, summit + 1, score FROM predictions WHERE run = $run AND score IS NOT NULL
)
SELECT locus, track, name, (tracks.start - summit) / 1000 AS from_kb, (tracks."end" - summit) / 1000 AS to_kb, value
FROM tracks
JOIN loci ON tracks.chrom = loci.chrom AND tracks."end" > summit - $reach AND tracks.start < summit + $reach;
