"""The exhaustive panel search: candidates, scores, ranking, and the honest estimate of the winner."""
