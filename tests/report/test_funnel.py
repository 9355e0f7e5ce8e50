"""The funnel's counts and explanations."""

import polars as pl
import pytest

from whyrec.moderation.classifier import Harm, classify_harm
from whyrec.nlp.unfit import REJECT_RULES
from whyrec.report import funnel
from whyrec.report.funnel_reasons import EXPLANATIONS, FunnelReason
from whyrec.schema.drop_reasons import (
    ExampleDropReason,
    ItemDropReason,
    RejectReason,
    ReviewDropReason,
    SentenceDropReason,
)
from whyrec.store.releases import Store


def test_each_funnel_step_accounts_for_all_input_rows(demo):
    steps = funnel.build_steps(Store(demo.out).require_published_release())
    assert len(steps) == 6
    for step in steps:
        drops = [count for _, count in step["drops"]]
        assert step["before"] == step["after"] + sum(drops), step
        assert min(drops, default=1) > 0, step


def test_every_reason_has_an_explanation():
    enums = (RejectReason, SentenceDropReason, ItemDropReason, ReviewDropReason, ExampleDropReason, Harm, FunnelReason)
    assert [reason for reasons in enums for reason in reasons if reason not in EXPLANATIONS] == []


def test_the_example_of_each_harm_has_that_harm():
    assert classify_harm(pl.Series(EXPLANATIONS[harm].example for harm in Harm)).to_list() == list(Harm)


@pytest.mark.parametrize("reason", [reason for reason in REJECT_RULES if reason != SentenceDropReason.PROPER_NAME])
def test_the_example_of_a_rule_on_words_breaks_that_rule(reason):
    sentence = pl.DataFrame({"text": EXPLANATIONS[reason].example, "tags": ""})
    assert sentence.select(REJECT_RULES[reason]).item()
