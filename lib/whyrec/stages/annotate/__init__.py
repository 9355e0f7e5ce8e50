"""Split reviews into sentences, with part-of-speech tags and polarity."""
