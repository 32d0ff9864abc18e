-- For each of the compared `calls`, the runs that have a call overlapping it, its own included.
SELECT DISTINCT run, locus, run_b AS other_run FROM overlap('calls', 'calls');
