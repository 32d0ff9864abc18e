-- For each term of `gene_sets`: the bases of `region` and the summits of `loci` in its genes' domains, and its genes
-- that have a summit. Domains overlap, so the genome is cut at their edges and each piece counts once.
WITH edges AS (SELECT chrom, start FROM gene_domains UNION SELECT chrom, "end" FROM gene_domains),
pieces AS MATERIALIZED (
    SELECT row_number() OVER () AS piece, chrom, start, lead(start) OVER (PARTITION BY chrom ORDER BY start) AS "end" FROM edges
),
summits AS (SELECT chrom, summit AS start, summit + 1 AS "end" FROM loci),
scanned AS (SELECT piece, sum(overlap_bp) AS bases FROM overlap('pieces', 'region') GROUP BY piece),
weighed AS MATERIALIZED (SELECT *, overlap_count AS summits FROM count_overlaps('pieces', 'summits') JOIN scanned USING (piece)),
gene_pieces AS MATERIALIZED (SELECT DISTINCT upper(gene_b) AS gene, piece, bases, summits FROM overlap('weighed', 'gene_domains')),
universe AS MATERIALIZED (
    SELECT gene, max(summits) > 0 AS hit FROM gene_pieces WHERE gene IN (SELECT gene FROM eligible_genes) OR $every_gene::BOOLEAN GROUP BY gene
),
by_region AS (
    SELECT term, sum(bases)::BIGINT AS bases, sum(summits)::BIGINT AS region_hits
    FROM (SELECT DISTINCT term, piece, bases, summits FROM gene_sets JOIN gene_pieces USING (gene))
    GROUP BY term
),
by_gene AS (SELECT term, count(*) AS genes, count(*) FILTER (hit) AS gene_hits FROM gene_sets JOIN universe USING (gene) GROUP BY term)
FROM by_region JOIN by_gene USING (term), (SELECT count(*) AS all_genes, count(*) FILTER (hit) AS all_gene_hits FROM universe)
ORDER BY term;
