"""What a study predicts, and how a prediction of it is measured."""
