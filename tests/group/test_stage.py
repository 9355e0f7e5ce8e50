import polars as pl
import pytest

from whyrec.config.loading import load_config
from whyrec.config.sections import Annotate, Exclude, Group
from whyrec.stages.annotate.sentences import annotate_reviews
from whyrec.stages.group.clauses import find_clauses
from whyrec.util.errors import UserError


def make_reviews(texts):
    return [{"user": f"u{n}", "item": f"i{n % 7}", "text": text} for n, text in enumerate(texts)]


def extract_clauses(*texts, settings=None):
    other_columns = dict.fromkeys(
        ("review_id", "item_id", "user_id", "author", "rating", "liking", "reviewed_at", "split"), 0
    )
    output = annotate_reviews(Annotate(), None, pl.DataFrame({"text": texts, "is_english": True, **other_columns}))
    return find_clauses(settings or Group(), Exclude(), output.tables["sentences"]).tables["clauses"]


@pytest.mark.parametrize(
    "paraphrases",
    [
        ("The staff were very friendly.", "Friendly staff!", "and the staff is friendly"),
        ("The rooms are clean and spacious.", "A spacious clean room"),
        ("The beds were not comfortable.", "The bed wasn't very comfortable."),
    ],
)
def test_paraphrases_map_to_one_node(paraphrases):
    nodes = extract_clauses(*paraphrases)["node"]
    assert (len(nodes), nodes.n_unique()) == (len(paraphrases), 1)


def test_opposite_opinions_and_different_subjects_are_never_grouped(pipeline):
    long_prefix = "The service at the small restaurant near the main pool of the hotel was"
    statements = [
        f"{long_prefix} impeccable",
        f"{long_prefix} absolutely appalling",
        "The suite is worth the extra money",
        "The suite is not worth the extra money",
        "The location is better than the service",
        "The service is better than the location",
        "Great hotel and staff",
        "Great hotel staff",
        "The pool was dirty",
        "The room was dirty",
    ]
    tables = pipeline(make_reviews(statements * 6), "group.threshold=0.5", "ingest.deduplicate_texts=false")
    assert sorted(tables["explanations"].select("text", "size").rows()) == sorted((text, 6) for text in statements)


@pytest.mark.parametrize(
    "text",
    [
        "San Francisco",
        "if you are looking for a fancy",
        "If you want a quiet, clean room, go elsewhere.",
        "Don't expect a big, clean room.",
        "Is it a good hotel?",
        "The good points:",
        "The next morning",
        "I'm a big fan",
        "La comida es muy buena y el hotel excelente",
    ],
)
def test_fragments_and_hypotheticals_yield_no_clause(text):
    assert extract_clauses(text)["text"].to_list() == []


def test_paper_preset_splits_and_filters_as_published():
    text = "Great room: huge bed, nice. I had a good time! I'm a big fan. The door"
    assert extract_clauses(text, settings=load_config("paper").group)["text"].to_list() == [
        "Great room",
        "huge bed",
        "I'm a big fan",
    ]


def test_group_counts_authors_and_selects_frequent_mixed_case_text(pipeline):
    texts = ["FRIENDLY STAFF"] * 4 + ["The staff were friendly."] * 3 + ["Friendly staff. Very friendly staff."]
    tables = pipeline(make_reviews(texts + ["Hot tub."] * 6 + ["Dirty pool."] * 5))
    assert tables["explanations"].select("size", "items", "polarity").rows() == [(8, 7, "positive")]
    assert tables["explanations"]["text"].to_list() == ["Friendly staff"]
    assert len(tables["explanation_members"]) == 9


@pytest.mark.parametrize("config", [None, "paper"])
def test_reviews_of_one_word_or_none_make_no_group(pipeline, config):
    tables = pipeline(make_reviews(["Great", "Awful", "", "!!!"] * 6), config=config)
    assert sorted(tables["sentences"]["text"]) == ["Awful"] * 6 + ["Great"] * 6
    assert tables["explanations"].is_empty()
    assert tables["explanation_members"].is_empty()


def test_100_000_identical_reviews_form_one_group(pipeline):
    tables = pipeline(make_reviews(["great location"] * 100_000))
    assert tables["explanations"].select("text", "size").rows() == [("great location", 100_000)]
    assert len(tables["explanation_members"]) == 100_000


@pytest.mark.parametrize("threshold", [0.99, 1])
def test_thresholds_near_one_group_identical_clauses(pipeline, threshold):
    tables = pipeline(make_reviews(["Great location"] * 6), f"group.threshold={threshold}", config="paper")
    assert tables["explanations"]["size"].to_list() == [6]


@pytest.mark.parametrize("threshold", [0, 1.5])
def test_out_of_range_thresholds_are_rejected(threshold):
    with pytest.raises(UserError, match=r"group\.threshold"):
        load_config(None, [f"group.threshold={threshold}"])


@pytest.mark.parametrize(("english_count", "expected_warning_count"), [(1, 1), (5, 0)])
def test_run_warns_if_majority_of_sentences_are_not_english(pipeline, capsys, english_count, expected_warning_count):
    pipeline(make_reviews(["La comida es muy buena y el hotel excelente"] * 3 + ["Great hotel"] * english_count))
    assert capsys.readouterr().err.count("not English") == expected_warning_count
