"""A baseline implementation of Musto et al.'s method with NLTK, VADER and gensim, item by item.

whyrec does not depend on gensim, so install it separately. gensim 4.4 has wheels only for Python 3.13 and earlier.
"""

import math
from collections import Counter, defaultdict

import nltk
import numpy as np
from gensim.models import Word2Vec
from nltk.sentiment.vader import SentimentIntensityAnalyzer
from sklearn.feature_extraction.text import TfidfVectorizer
from wordfreq import word_frequency

from benchmarks.plain_extra import FIRST_PERSON

LEXICON = "sentiment/vader_lexicon/vader_lexicon.txt"  # as conda-forge's nltk_data has it, unzipped


def analyze_reviews(reviews):
    """Return each item's sentences as (text, tokens, nouns, sentiment)."""
    tagger = nltk.PerceptronTagger()
    vader = SentimentIntensityAnalyzer(LEXICON)
    items = defaultdict(list)
    for item, review in reviews:
        for text in nltk.sent_tokenize(review):
            tagged = tagger.tag(nltk.word_tokenize(text, preserve_line=True))
            nouns = [word.lower() for word, tag in tagged if tag.startswith("NN")]
            compound = vader.polarity_scores(text)["compound"]
            items[item].append(
                (text, [word.lower() for word, _ in tagged], nouns, (compound > 0.05) - (compound < -0.05))
            )
    return items


def compute_cosine(first, second):
    return first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12)


def summarize_sentences(sentences, vectors, budget):
    def embed_words(words):
        return sum((vectors[word] for word in words if word in vectors), np.zeros(vectors.vector_size))

    tfidf = TfidfVectorizer(analyzer=list, norm=None)
    weights = np.asarray(tfidf.fit_transform([tokens for _, tokens in sentences]).sum(0)).ravel()
    centroid = embed_words(tfidf.get_feature_names_out()[weights > 0.3 * weights.max()])
    selected = []
    for text, vector in sorted(
        ((text, embed_words(tokens)) for text, tokens in sentences), key=lambda pair: -compute_cosine(pair[1], centroid)
    ):
        if len(text.split()) <= budget and all(compute_cosine(vector, other) <= 0.9 for _, other in selected):
            selected.append((text, vector))
            budget -= len(text.split())
    return " ".join(text for text, _ in selected)


def justify_items(reviews, budget=100):
    items = analyze_reviews(reviews)
    all_sentences = [sentence for sentences in items.values() for sentence in sentences]
    token_count = sum(len(tokens) for _, tokens, _, _ in all_sentences)
    counts = Counter(noun for _, _, nouns, _ in all_sentences for noun in nouns)
    relevance = {
        noun: count / token_count * math.log(count / token_count / word_frequency(noun, "en", minimum=1e-8))
        for noun, count in counts.items()
    }
    vectors = Word2Vec([tokens for _, tokens, _, _ in all_sentences], workers=2).wv
    justifications = {}
    for item, sentences in items.items():
        scores = Counter()
        for _, _, nouns, sentiment in sentences:
            for noun in nouns:
                scores[noun] += max(relevance[noun], 0) * sentiment
        main_aspects = {noun for noun, _ in scores.most_common(10)}
        candidates = [
            (text, tokens)
            for text, tokens, nouns, sentiment in sentences
            if sentiment > 0
            and len(tokens) > 5
            and main_aspects.intersection(nouns)
            and not FIRST_PERSON.intersection(tokens)
        ]
        justifications[item] = summarize_sentences(candidates, vectors, budget) if candidates else None
    return justifications
