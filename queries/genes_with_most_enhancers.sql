-- Which genes have the most enhancers in their regulatory domain? Needs `genes`.
SELECT run, gene, count(*) AS enhancers
FROM gene_links
WHERE link = 'domain'
GROUP BY run, gene
QUALIFY row_number() OVER (PARTITION BY run ORDER BY count(*) DESC, gene) <= 20
ORDER BY run, enhancers DESC, gene;
