"""The neural models of Zhu et al. PyTorch is imported only to train one, or to embed further items."""
