"""NDCG, MDG, exposure and their intervals."""
