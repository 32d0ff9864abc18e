-- A mark's libraries, pooled: the mean over each bin. Bins of zero are left out. `bin` counts bins along the whole genome.
-- `count` is the number of fragments centred in the bin, where the libraries have counts.
CREATE TABLE signal (
    sample VARCHAR NOT NULL, mark VARCHAR NOT NULL, chrom VARCHAR NOT NULL, start BIGINT NOT NULL, "end" BIGINT NOT NULL,
    value FLOAT NOT NULL, bin BIGINT NOT NULL, count INTEGER
);

-- One row for each file. A lone library with no control `is_signal`: its bins are stored once, as `signal`.
CREATE TABLE stored_libraries (
    sample VARCHAR, mark VARCHAR, replicate VARCHAR, batch VARCHAR, unit VARCHAR, fragments BIGINT, duplicates BIGINT,
    control VARCHAR, file VARCHAR, is_signal BOOLEAN
);

-- The bins of all other libraries, before scaling, pooling and the control.
CREATE TABLE stored_library_bins (
    sample VARCHAR NOT NULL, mark VARCHAR NOT NULL, replicate VARCHAR NOT NULL, chrom VARCHAR NOT NULL,
    start BIGINT NOT NULL, "end" BIGINT NOT NULL, bin BIGINT NOT NULL, value FLOAT NOT NULL, count INTEGER
);

-- Where a mark has records, explicit zeros included, joined across gaps under 500 kb.
CREATE TABLE covered_spans (sample VARCHAR, mark VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT);

-- The mean over each bin's scored bases; bins with no score are left out.
CREATE TABLE conservation (track VARCHAR, chrom VARCHAR, start BIGINT, "end" BIGINT, value FLOAT, bin BIGINT);
