import polars as pl
import pytest

from whyrec.schema.event_kinds import classify_kinds
from whyrec.stages.recommend.history import build_event_history, deduplicate_history

KINDS = {
    True: "purchase transaction add_to_cart addtocart view page_view click thumbs_up like favourite wishlist_add "
    "play pv rating booking subscribe",
    False: "thumbs_down thumbsdown not_interested notinterested dislike unlike un-favorite unsubscribe downvote hide "
    "skip return order_cancelled refund remove_from_cart payment_failed uninstall report_item show_less_like_this",
    None: "impression support_ticket kauf 3 display_ad",
}


@pytest.mark.parametrize("expected", KINDS)
def test_kinds_are_classified(expected):
    kinds = KINDS[expected].split()
    assert dict(zip(kinds, classify_kinds(pl.Series(kinds)), strict=True)) == dict.fromkeys(kinds, expected)


def test_only_positive_kinds_are_likes_and_unknown_kinds_are_reported(read):
    kinds = {
        "tent": ["view", "thumbs_down"],
        "stove": ["not_interested"],
        "lamp": ["support_ticket"],
        "boots": ["purchase", "support_ticket"],
        "map": [""],
    }
    rows = [["u1", item, kind] for item in kinds for kind in kinds[item]]
    result = read([["user", "item", "event"], *rows], kind="events")
    items = pl.DataFrame({"item_id": list(kinds)}).with_row_index("item")
    pairs = deduplicate_history(build_event_history(1, result.kept, items)).join(items, on="item")
    assert len(pairs) == len(kinds)
    assert sorted(pairs.filter("liked")["item_id"]) == ["boots", "map"]
    assert result.counts["events of the unknown kind 'support_ticket', not counted as likes"] == 2


@pytest.mark.parametrize("weight", ["-1,200", "−1200", "(1,200)", "1200-"])
def test_negative_weight_is_parsed_in_each_notation(read, weight):
    result = read([["user", "item", "quantity"], ["u1\0", "p", weight]], kind="events")
    assert result["user_id", "weight"] == [("u1", -1200)]
