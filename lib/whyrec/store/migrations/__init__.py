"""All that is needed to read the stores of earlier versions. Other modules see only the current format."""
