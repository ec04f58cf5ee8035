"""The samples that an experiment uses, and how they are split."""
