"""The opinion model: a teacher is fitted to labelled sentences, and a student to what it says of many more."""
