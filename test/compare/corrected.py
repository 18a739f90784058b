"""Tests of simulated changes in several sources, with no help from rollpool."""

import json

import numpy as np
from scipy import stats

random = np.random.default_rng(1)
shapes = [(2, 0.5), (3, 0), (8, -1), (30, 0.4), (200, -0.2), (1000, 1), (14_042, 0.02), (14_042, 3), (10**6, 0.002)]
samples = [random.normal(shift, 1, size) for size, shift in shapes]
p_values = np.array([stats.ttest_1samp(sample, 0).pvalue for sample in samples])
order = np.argsort(p_values)
adjusted = np.empty(len(samples))
adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(samples), 0, -1)))
sources = [
    {"difference": one.mean(), "stderr": stats.sem(one), "num_pairs": len(one), "p_value": alone, "p_adjusted": holm}
    for one, alone, holm in zip(samples, p_values, adjusted, strict=True)
]

# The mean of two sources is zero when the first equals minus the second, which is what Welch's test asks.
both = samples[2:4]
welch = stats.ttest_ind(both[0], -both[1], equal_var=False)
parts = [{"mean": one.mean(), "stderr": stats.sem(one), "count": len(one)} for one in both]
print(json.dumps({"sources": sources, "welch": {"parts": parts, "p_value": welch.pvalue, "degrees": welch.df}}))
