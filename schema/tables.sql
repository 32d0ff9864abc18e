-- The columns of every stored table. A store shows each as a view over its Parquet files.
-- Coordinates are 0-based and half-open, and `summit` is an absolute position.

CREATE TABLE chroms (chrom VARCHAR, length BIGINT, chrom_number INTEGER);

CREATE TABLE aliases (alias VARCHAR, chrom VARCHAR);

-- The mean over each bin; bins of zero are left out. `bin` counts bins along the whole genome.
CREATE TABLE signal (
    sample VARCHAR, mark VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, value FLOAT, bin BIGINT
);

-- Where a track has records, explicit zeros included, joined across gaps under 500 kb.
CREATE TABLE covered_spans (sample VARCHAR, mark VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT);

-- One row per CpG, strands pooled; `start` is the C.
CREATE TABLE methylation (
    sample VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, level DOUBLE, methylated INTEGER, coverage INTEGER
);

CREATE TABLE peaks (
    sample VARCHAR, target VARCHAR, role VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, summit BIGINT,
    score DOUBLE, name VARCHAR, signal_value DOUBLE, p_value DOUBLE, q_value DOUBLE
);

CREATE TABLE annotations (
    annotation VARCHAR, kind VARCHAR, sample VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, name VARCHAR,
    strand VARCHAR, score DOUBLE, status VARCHAR, tissues VARCHAR, sequence VARCHAR
);

-- The mean over each bin's scored bases; bins with no score are left out.
CREATE TABLE conservation (track VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, value FLOAT, bin BIGINT);

-- The chromosomes whose sequence is loaded, with their place in the packed bases, and their runs of N.
CREATE TABLE sequence_chroms (chrom VARCHAR, first_base BIGINT);
CREATE TABLE sequence_gaps (chrom VARCHAR, start BIGINT, "end" BIGINT);

CREATE TABLE segments (
    sample VARCHAR, type VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, cpgs BIGINT, level DOUBLE,
    covered_cpgs BIGINT, median_level DOUBLE
);

CREATE TABLE segment_fdr (
    sample VARCHAR, max_level DOUBLE, min_cpgs INTEGER, observed BIGINT, random DOUBLE, fdr_percent DOUBLE
);

CREATE TABLE models (
    model VARCHAR, method VARCHAR, sample VARCHAR, parameters VARCHAR, cutoff DOUBLE, auc DOUBLE, f_score DOUBLE,
    f1 DOUBLE, average_precision DOUBLE, expected_precision DOUBLE, trained_on VARCHAR, evaluation VARCHAR
);

-- Cross-validated ROC and precision-recall curves.
CREATE TABLE model_curves (
    model VARCHAR, cutoff DOUBLE, sensitivity DOUBLE, specificity DOUBLE, precision DOUBLE
);

CREATE TABLE training_regions (model VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT);

-- `exact` rows were scored on all training loci, the rest on the racing subsample.
CREATE TABLE search_history (
    model VARCHAR, restart INTEGER, generation INTEGER, marks VARCHAR, window_bp INTEGER, bin_bp INTEGER,
    shift_bp INTEGER, c DOUBLE, width DOUBLE, fitness DOUBLE, auc DOUBLE, exact BOOLEAN
);

CREATE TABLE lmr_sets (
    model VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, rank BIGINT, density DOUBLE, "set" VARCHAR,
    anchor BOOLEAN
);

CREATE TABLE mark_importance (
    model VARCHAR, mark VARCHAR, rank INTEGER, alone DOUBLE, cumulative DOUBLE, gain DOUBLE,
    in_minimal_set BOOLEAN
);

CREATE TABLE scores (run VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, centre BIGINT, score DOUBLE);

CREATE TABLE predictions (
    run VARCHAR, model VARCHAR, sample VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, summit BIGINT,
    score DOUBLE
);

-- Where a run could have put a summit. `trained` marks what its model learned from.
CREATE TABLE scan_regions (run VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, trained BOOLEAN);

CREATE TABLE consensus_scores (
    run VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, summit BIGINT, source_run VARCHAR, sample VARCHAR,
    score DOUBLE, called BOOLEAN, samples_called INTEGER, specific_to VARCHAR
);

CREATE TABLE stitched (
    run VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, calls BIGINT, signal DOUBLE, rank BIGINT, super BOOLEAN
);

-- `sample` is the one whose peaks were the evidence.
CREATE TABLE validation (
    run VARCHAR, sample VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, summit BIGINT, score DOUBLE, trained BOOLEAN,
    supported BOOLEAN, on_p300 BOOLEAN, status VARCHAR, category VARCHAR, tss_distance BIGINT, fantom BOOLEAN, conserved BOOLEAN
);

CREATE TABLE validation_summary (
    run VARCHAR, sample VARCHAR, part VARCHAR, measure VARCHAR, evidence VARCHAR, hits BIGINT, total BIGINT, rate DOUBLE,
    random_hits BIGINT, random_total BIGINT, random_rate DOUBLE, z DOUBLE, p_value DOUBLE, note VARCHAR
);

CREATE TABLE validation_curve (run VARCHAR, part VARCHAR, calls BIGINT, supported BIGINT, random_supported BIGINT);

-- `trained` says that the compared region includes some that a model learned from.
CREATE TABLE comparisons (
    comparison VARCHAR, run VARCHAR, sample VARCHAR, trained BOOLEAN, calls BIGINT, supported DOUBLE, on_p300 DOUBLE,
    validated DOUBLE, fantom DOUBLE, random_supported DOUBLE, p_vs_first DOUBLE, shared BIGINT,
    shared_fantom DOUBLE, "unique" BIGINT, unique_fantom DOUBLE
);

CREATE TABLE run_overlaps (comparison VARCHAR, run VARCHAR, other_run VARCHAR, shared BIGINT, share DOUBLE);

CREATE TABLE gene_links (
    run VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, summit BIGINT, gene VARCHAR, link VARCHAR,
    distance BIGINT
);

CREATE TABLE enrichment (
    run VARCHAR, source VARCHAR, term VARCHAR, rank BIGINT, region_hits BIGINT, expected DOUBLE, fold DOUBLE,
    binomial_p DOUBLE, binomial_q DOUBLE, gene_hits BIGINT, genes BIGINT, hypergeometric_p DOUBLE,
    hypergeometric_q DOUBLE, significant BOOLEAN
);
