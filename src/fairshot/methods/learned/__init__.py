"""The methods of Zhu et al. (SIGIR 2021): Gen, Scale and Noise."""
