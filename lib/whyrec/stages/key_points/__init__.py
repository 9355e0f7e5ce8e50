"""The stage `key_points`: the specific things that several of an item's reviewers say."""
