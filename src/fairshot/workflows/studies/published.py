"""The figures that the papers print. They are only ever shown beside ours, labelled as theirs."""

# Zhu, Kim, Nguyen, Fenton and Caverlee, "Fairness among New Items in Cold Start Recommender Systems", SIGIR 2021.
# Table 1: users, then the items and records of the training, validation and test sets.
ZHU_SIZES = {
    "ML1M": (6018, 1811, 529_952, 302, 106_695, 905, 296_870),
    "ML20M": (112_292, 6083, 10_697_409, 1014, 1_797_626, 3041, 5_490_603),
    "CiteULike": (5551, 13_584, 164_210, 1018, 13_037, 2378, 27_739),
    "XING": (89_867, 10_031, 1_893_135, 1671, 376_994, 5016, 1_131_487),
}
# Tables 2 to 5, by data set, model and method.
ZHU_KEYS = "ndcg@15", "ndcg@30", "mdg_all", "mdg_min10", "mdg_min20", "mdg_max10"
ZHU = {
    ("ML1M", "optimal", "none"): (1, 1, 0.1932, 0.1388, 0.1498, 0.2471),
    ("ML1M", "random", "none"): (0.0550, 0.0586, 0.0236, 0.0118, 0.0145, 0.0386),
    ("ML1M", "heater", "none"): (0.5516, 0.5332, 0.0525, 0.0, 0.0, 0.2272),
    ("ML1M", "heater", "noise"): (0.424, 0.4084, 0.0482, 0.0017, 0.0046, 0.173),
    ("ML1M", "heater", "scale"): (0.5282, 0.5135, 0.0755, 0.0015, 0.0066, 0.2025),
    ("ML1M", "heater", "gen"): (0.5379, 0.5206, 0.0719, 0.0073, 0.0136, 0.2036),
    ("ML1M", "dropoutnet", "none"): (0.5488, 0.5316, 0.0552, 0.0, 0.0, 0.2294),
    ("ML1M", "dropoutnet", "noise"): (0.4586, 0.442, 0.0513, 0.001, 0.0037, 0.1876),
    ("ML1M", "dropoutnet", "scale"): (0.5315, 0.515, 0.0766, 0.0015, 0.0069, 0.2057),
    ("ML1M", "dropoutnet", "gen"): (0.5345, 0.5175, 0.0745, 0.0075, 0.0138, 0.2055),
    ("ML1M", "deepmusic", "none"): (0.5312, 0.5167, 0.0572, 0.0, 0.0001, 0.2323),
    ("ML1M", "deepmusic", "noise"): (0.4406, 0.4304, 0.0543, 0.0007, 0.0032, 0.1937),
    ("ML1M", "deepmusic", "scale"): (0.5058, 0.4946, 0.0726, 0.001, 0.0047, 0.214),
    ("ML1M", "deepmusic", "gen"): (0.5144, 0.5024, 0.073, 0.0027, 0.0071, 0.2136),
    ("ML1M", "knn", "none"): (0.4402, 0.4226, 0.0646, 0.0001, 0.002, 0.2091),
    ("ML1M", "knn", "noise"): (0.345, 0.3378, 0.0591, 0.0016, 0.0053, 0.1643),
    ("ML1M", "knn", "scale"): (0.4181, 0.4027, 0.0712, 0.0023, 0.0084, 0.1791),
    ("ML1M", "knn", "gen"): (0.4158, 0.4002, 0.0724, 0.0075, 0.014, 0.1831),
    ("ML20M", "heater", "none"): (0.4408, 0.4308, 0.0187, 0.0, 0.0, 0.1455),
    ("ML20M", "heater", "noise"): (0.36, 0.3509, 0.0184, 0.0, 6e-06, 0.1144),
    ("ML20M", "heater", "scale"): (0.4166, 0.4104, 0.0302, 0.0, 2.5e-05, 0.1443),
    ("ML20M", "heater", "gen"): (0.4265, 0.4165, 0.0296, 0.0003, 0.0014, 0.143),
    ("CiteULike", "heater", "none"): (0.2268, 0.267, 0.1833, 0.0046, 0.0251, 0.5106),
    ("CiteULike", "heater", "noise"): (0.2095, 0.2481, 0.1779, 0.0051, 0.0259, 0.4958),
    ("CiteULike", "heater", "scale"): (0.2202, 0.261, 0.1867, 0.0055, 0.027, 0.5099),
    ("CiteULike", "heater", "gen"): (0.2187, 0.2599, 0.1869, 0.0111, 0.0332, 0.5034),
    ("XING", "heater", "none"): (0.2251, 0.2762, 0.1333, 0.0028, 0.0129, 0.3821),
    ("XING", "heater", "noise"): (0.2051, 0.2553, 0.1301, 0.0038, 0.0142, 0.3561),
    ("XING", "heater", "scale"): (0.2183, 0.2701, 0.1414, 0.0038, 0.0162, 0.3801),
    ("XING", "heater", "gen"): (0.2185, 0.2712, 0.1487, 0.0093, 0.0256, 0.3755),
}

# Silva, Chaves, Mendonça, Neto and Machado, "TWIX", Table 5: the mean and the spread of NDCG.
TWIX = {
    ("Amazon", "mf"): (0.829983, 0.115985),
    ("Amazon", "twix, published"): (0.831973, 0.133127),
    ("LastFM", "mf"): (0.026486, 0.019744),
    ("LastFM", "twix, published"): (0.062210, 0.065152),
    ("MovieLens", "mf"): (0.646303, 0.134496),
    ("MovieLens", "twix, published"): (0.654868, 0.137016),
}
