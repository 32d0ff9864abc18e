"""LMethyR-SVM (Xu and others, 2016)."""
