# SPDX-License-Identifier: MIT
"""A private machine and a small private internet to try agentjail in. See ../README.md."""
