"""PMDs, the FDR table, UMRs and LMRs."""
