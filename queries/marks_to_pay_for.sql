-- Which marks does each boost model need, and what does each add?
SELECT model, rank, mark, alone, cumulative, gain, in_minimal_set FROM mark_importance ORDER BY model, rank;
