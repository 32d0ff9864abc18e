-- The summits of `positives` under $widest bp that lie in `region`, over 2.5 kb from any TSS.
WITH summits AS (
    SELECT chrom, summit AS start, summit + 1 AS "end", max(strength) AS strength
    FROM positives
    WHERE "end" - start < $widest
    GROUP BY chrom, summit
),
near_tss AS (FROM promoters($sample)),
distal AS (FROM subtract('summits', 'near_tss'))
SELECT chrom, start, "end", start AS summit, strength FROM overlap('distal', 'region');
