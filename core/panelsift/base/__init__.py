"""What every other part stands on: schemas, errors, arrays and random streams."""
