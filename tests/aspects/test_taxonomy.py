"""The user's taxonomy: its effect on `mentions` and `topics`, and its validation."""

import polars as pl
import pytest

from tests.aspects.test_topics import build_complaints, get_topic_aspects, write_reviews
from tests.conftest import Tables
from whyrec.config.taxonomy import read_taxonomy
from whyrec.nlp.opinion_network import list_general_topics
from whyrec.util.errors import UserError


def test_the_taxonomy_wins_and_has_no_effect_once_it_is_changed(whyrec, tmp_path):
    rows = build_complaints(lift=5, elevator=9, shuttle=4, parking_lot=1, lobby=5, tv=3, television=3, staff=4)
    taxonomy = tmp_path / "taxonomy.toml"
    taxonomy.write_text(
        'ban = ["Lobby"]\n[topics]\n"Getting around" = ["shuttles", "parking lot", "elevator"]\nPeople = ["staff"]\n'
        'Media = ["tv"]\n[merge]\ntv = ["telly", "television"]\n',
        encoding="utf-8-sig",
    )
    reviews = write_reviews(tmp_path / "reviews.jsonl", rows)
    tables = Tables(tmp_path / "out", [])
    command = ("run", reviews, "--out", tables.out, "--to", "aspects", "--set", f"aspects.taxonomy={taxonomy}")
    whyrec(*command)
    assert get_topic_aspects(tables) == {
        "Getting around": {"shuttle", "parking lot", "lift", "elevator"},
        "People": {"staff"},
        "Media": {"tv"},
    }
    assert len(tables["mentions"]) == len(rows) - 5
    assert tables["aspects"].filter(aspect="tv")["negative"].item() == 6

    taxonomy.write_text('[topics]\nTeam = ["staff"]\n')
    whyrec(*command)
    assert tables["topics"].filter(pl.col("from_taxonomy"))["topic"].to_list() == ["Team"]
    assert {"lobby", "elevator"} <= set(tables["aspects"]["aspect"])
    assert not {"Getting around", "People", "Media"} & get_topic_aspects(tables).keys()


def test_a_section_moves_and_bans_general_topics_in_its_category_only(pipeline, tmp_path, capsys):
    texts = ["The bed was terrible.", "Way too expensive.", "It broke after a week."]
    rows = [{"user": f"{item}-{text}", "item": item, "text": text} for item in ("inn", "cot") for text in texts]
    (tmp_path / "items.csv").write_text("item,category\ninn,Hotels & inns\ncot,furniture\n")
    (tmp_path / "taxonomy.toml").write_text(
        '[categories."Hotels & inns"]\nban = ["durability"]\ntopics = { Sleep = ["bed"], Rates = ["value"] }\n'
        '[categories.furnitur]\nban = ["bed"]\n'
    )
    setting = f"aspects.taxonomy={tmp_path / 'taxonomy.toml'}"
    mentions = pipeline(rows, setting, to="aspects", items=tmp_path / "items.csv")["mentions"].filter("judged")
    assert set(mentions.filter(item_id="inn")["topic"]) == {"Sleep", "Rates"}
    assert set(mentions.filter(item_id="cot")["topic"]) == {"bed", "value", "durability"}
    assert "no item has the category 'furnitur'" in capsys.readouterr().err


def test_every_general_topic_is_a_valid_entry(tmp_path):
    (path := tmp_path / "taxonomy.toml").write_text(f"ban = {list_general_topics()}")
    assert read_taxonomy(str(path)).ban == list_general_topics()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[topics]\na = ["pool"]\nb = ["spa"\nc = []', "line 4"),
        ('# bans\n\nbans = ["pool"]', "line 3: there is no key 'bans'"),
        ('[topics]\na = ["pool"]\nb = "spa"', "line 3: b must be a list"),
        ('[topics]\na = ["pool"]\nb = [\n  "spa",\n  "Pool",\n]', "line 5: 'pool' is under both 'a' and 'b'"),
        ('ban = ["spa"]\n[topics]\na = ["spa"]', "line 3: 'spa' is both banned"),
        ('[topics]\na = ["pool"]\nban = ["spa"]', "line 3: `ban` must stand before"),
        ('[topics]\n\na = ["the big pool"]', "line 3: 'the big pool' is no aspect"),
        ('[merge]\ntv = ["telly"]\ntelly = ["box"]', "line 3: 'telly' is merged into 'tv'"),
        ('\ntopics = ["pool"]', "line 2: topics must be a table"),
        ('[topics]\n" " = ["pool"]', "line 1: a topic's name must not be blank"),
        ('\ncategories = ["hotels"]', "line 2: categories must hold a table for each category"),
        ('[categories]\nhotels = ["pool"]', "line 1: categories must hold a table for each category"),
        ('[categories.hotels]\nWater = ["pool"]', "line 2: there is no key 'Water'.* for the category 'hotels'"),
        ('ban = ["spa"]\n[categories."Pet food"]\nban = "spa"', "line 3: ban must be a list"),
        (
            '[categories.inns.topics]\na = ["spa"]\nb = ["spa"]\n[topics]\nc = ["spa"]',
            "line 3: 'spa' is under both 'a' and 'b'",
        ),
    ],
)
def test_an_error_in_the_taxonomy_is_reported_with_its_line(tmp_path, text, message):
    (path := tmp_path / "taxonomy.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_taxonomy(str(path))
