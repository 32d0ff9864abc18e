"""ChromaGenSVM (Fernández and Miranda-Saavedra, 2012)."""
