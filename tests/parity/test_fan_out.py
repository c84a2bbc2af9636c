# SPDX-License-Identifier: MIT
"""The manual's fan-out, at full size."""

import test_review_results


class Hundred(test_review_results.Parallel):
    seconds = 600
    tasks = 100
