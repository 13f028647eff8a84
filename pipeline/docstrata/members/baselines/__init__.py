"""The papers' linear baselines, as a member."""
