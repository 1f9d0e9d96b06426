"""The figures that the two papers print. They are shown beside ours and enter no computation."""

GUZ_SETS: tuple[str, ...] = ("ionosphere", "musk2", "spambase", "adult")

# Mean training and test error, in the order of GUZ_SETS. The paper's "c45" is C5.0.
_GUZ = {
    "c45": ((0.019, 0.015, 0.042, 0.123), (0.104, 0.038, 0.080, 0.135)),
    "cart": ((0.100, 0.080, 0.103, 0.161), (0.125, 0.085, 0.113, 0.161)),
    "quest": ((0.108, 0.098, 0.153, 0.189), (0.134, 0.101, 0.158, 0.188)),
    "chaid": ((0.046, 0.084, 0.110, 0.170), (0.133, 0.091, 0.123, 0.172)),
    "logistic": ((0.376, 0.037, 0.072, 0.149), (0.440, 0.050, 0.077, 0.150)),
    "perceptron": ((0.051, 0.155, 0.126, 0.206), (0.122, 0.156, 0.129, 0.205)),
    "knn": ((0.099, 0.023, 0.063, 0.127), (0.155, 0.051, 0.109, 0.178)),
    "svm": ((0.024, 0.002, 0.076, 0.135), (0.066, 0.009, 0.079, 0.152)),
    "max": ((0.376, 0.006, 0.063, 0.128), (0.440, 0.017, 0.074, 0.138)),
    "voting": ((0.022, 0.030, 0.056, 0.139), (0.079, 0.039, 0.067, 0.148)),
    "monotone": ((0.002, 0.000, 0.022, 0.099), (0.099, 0.014, 0.064, 0.143)),
}
GUZ = {
    (name, f"{method} {part}"): error
    for method, parts in _GUZ.items()
    for part, errors in zip(("training", "test"), parts, strict=True)
    for name, error in zip(GUZ_SETS, errors, strict=True)
}

_AUC_COLUMNS = ("dempster", "yager", "bayes", "forest", "logistic", "svm", "knn")
_AUC = {
    "pima": (0.837, 0.836, 0.808, 0.808, 0.811, 0.8105, 0.789),
    "blood_transfusion": (0.751, 0.750, 0.706, 0.679, 0.759, 0.689, 0.739),
    "banknote": (1.0, 1.0, 0.935, 0.991, 0.992, 0.995, 0.995),
    "spambase": (0.994, 0.994, 0.856, 0.987, 0.973, 0.972, 0.972),
    "skin": (0.999, 0.999, 0.937, 0.999, 0.908, 0.999, 0.998),
    "phoneme": (0.931, 0.931, 0.824, 0.959, 0.818, 0.916, 0.914),
    "ionosphere": (0.935, 0.935, 0.851, 0.941, 0.839, 0.974, 0.782),
    "diabetic_retinopathy": (0.743, 0.741, 0.728, 0.725, 0.709, 0.726, 0.684),
    "oil_spill": (0.871, 0.871, 0.604, 0.632, 0.808, 0.860, 0.725),
    "electricity": (0.859, 0.859, 0.704, 0.899, 0.734, 0.787, 0.801),
}
KUZNETSOV_SETS = tuple(_AUC)

_VOTE_COLUMNS = (
    "plurality",
    "accuracy",
    "weighted-majority",
    "accuracy without forest",
    "weighted-majority without forest",
)
_VOTES = {
    "pima": (0.774, 0.775, 0.773, 0.778, 0.780),
    "blood_transfusion": (0.631, 0.650, 0.631, 0.680, 0.651),
    "diabetic_retinopathy": (0.623, 0.626, 0.627, 0.633, 0.632),
}
VOTE_SETS = tuple(_VOTES)

# By the learners' initials, in the order of the pool: knn, logistic, forest, svm, bayes.
_BLOOD_SUBSETS = {
    "KL": 0.770, "LS": 0.770, "LB": 0.750, "LF": 0.728, "KS": 0.751,
    "KB": 0.749, "KF": 0.721, "SB": 0.742, "FS": 0.695, "FB": 0.715,
    "KLS": 0.770, "KLB": 0.760, "KLF": 0.745, "LSB": 0.760, "LFS": 0.737,
    "LFB": 0.741, "KSB": 0.752, "KFS": 0.735, "KFB": 0.736, "FSB": 0.710,
    "KLSB": 0.754, "KLFS": 0.742, "KLFB": 0.757, "LFSB": 0.738, "KFSB": 0.735,
}  # fmt: skip

KUZNETSOV = {
    **{
        (name, column): figure
        for columns, table in ((_AUC_COLUMNS, _AUC), (_VOTE_COLUMNS, _VOTES))
        for name, figures in table.items()
        for column, figure in zip(columns, figures, strict=True)
    },
    **{("blood_transfusion", f"subset {key}"): auc for key, auc in _BLOOD_SUBSETS.items()},
    ("blood_transfusion", "best subset"): 0.77,
    ("pima", "weight grid"): 0.871,
    ("blood_transfusion", "weight grid"): 0.801,
    ("pima", "no delta"): 0.76,
    ("pima", "best delta"): 0.79,
    ("blood_transfusion", "no delta"): 0.746,
    ("blood_transfusion", "best delta"): 0.756,
}
