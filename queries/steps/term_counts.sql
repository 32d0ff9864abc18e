-- For each gene set: the bases of the region and the summits of the loci in its genes' domains, and its genes
-- that have a summit. Domains overlap, so the genome is cut at their edges and each piece counts once.
CREATE OR REPLACE MACRO term_counts(loci_table, region_table, domains_table, sets_table, eligible_table, every_gene) AS TABLE
WITH edges AS (SELECT chrom, start FROM query_table(domains_table) UNION SELECT chrom, "end" FROM query_table(domains_table)),
pieces AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY chrom, start) AS piece, chrom, start,
        lead(start) OVER (PARTITION BY chrom ORDER BY start) AS "end" FROM edges
),
summits AS (SELECT chrom, summit AS start, summit + 1 AS "end" FROM query_table(loci_table)),
scanned AS (SELECT piece, sum(overlap_bp) AS bases FROM overlap('pieces', region_table) GROUP BY piece),
weighed AS MATERIALIZED (SELECT *, overlap_count AS summits FROM count_overlaps('pieces', 'summits') JOIN scanned USING (piece)),
gene_pieces AS MATERIALIZED (SELECT DISTINCT upper(gene_b) AS gene, piece, bases, summits FROM overlap('weighed', domains_table)),
universe AS MATERIALIZED (
    SELECT gene, max(summits) > 0 AS hit FROM gene_pieces WHERE gene IN (SELECT gene FROM query_table(eligible_table)) OR every_gene GROUP BY gene
),
by_region AS (
    SELECT term, sum(bases)::BIGINT AS bases, sum(summits)::BIGINT AS region_hits
    FROM (SELECT DISTINCT term, piece, bases, summits FROM query_table(sets_table) JOIN gene_pieces USING (gene))
    GROUP BY term
),
by_gene AS (SELECT term, count(*) AS genes, count(*) FILTER (hit) AS gene_hits FROM query_table(sets_table) JOIN universe USING (gene) GROUP BY term)
FROM by_region JOIN by_gene USING (term), (SELECT count(*) AS all_genes, count(*) FILTER (hit) AS all_gene_hits FROM universe)
ORDER BY term;

-- For example:
WITH loci AS (FROM run_loci($run)),
region AS (FROM scan_regions WHERE run = $run),
domains AS (FROM gene_domains($sample)),
by_strand AS (SELECT strand AS term, upper(gene) AS gene FROM domains)
FROM term_counts('loci', 'region', 'domains', 'by_strand', 'by_strand', true);
