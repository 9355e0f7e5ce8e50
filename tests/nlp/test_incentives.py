import polars as pl
import pytest

from whyrec.nlp.incentives import detect_incentives

DISCLOSURES = [
    "Incentivized review.",
    "INCENTIVISED REVIEW",
    "[Incentivized]",
    "#gifted",
    "#ad",
    "#Sponsored",
    "Sponsored post.",
    "Our weekend was sponsored by the hotel.",
    "This review is sponsored.",
    "Gifted by the brand.",
    "This was gifted to me by Dune Cosmetics.",
    "Paid partnership with Dune.",
    "I was paid to write this review.",
    "I bought it at a discount for my unbiased review.",
    "I got it at a reduced price in exchange for an honest opinion.",
    "They promised a gift card in return for a five-star review.",
    "I was offered a voucher for leaving this review.",
    "I received this kettle for free.",
    "I received this product free of charge.",
    "The maker sent me this kettle to review.",
    "The company sent me this for free.",
    "I was sent a free sample.",
    "Key provided by the publisher.",
    "Vine Customer Review of Free Product",
    "It came complimentary from Influenster.",
    "[This review was collected as part of a promotion.]",
    "This review was written as part of a sweepstakes entry.",
    "Our stay was complimentary.",
    "We were guests of the hotel for this review.",
    "All opinions are my own.",
    "I work for this company.",
    "Full disclosure: I’m an employee of the manufacturer.",
    "Disclosure: my husband works for the company.",
    "I was not paid, but I received this product for free.",
    "The desk handed us a voucher for leaving five stars.",
    "I got a gift card for a 5-star rating.",
    "They promised a free dessert if we posted a good review.",
    "The seller paid me to leave five stars.",
    "The inn comped our weekend in return for a write-up.",
    "Dinner was on the house in exchange for a blog post.",
    "We had a complimentary meal for a write-up.",
    "My sister owns this bakery.",
    "A good friend of mine runs the hotel, so I am biased.",
    "This cafe is run by my uncle.",
    "The owner is my cousin.",
    "I'm friends with the owner.",
]
OTHER_TEXTS = [
    "My sister owns this banjo.",
    "My dad owns this shop vac.",
    "My friend runs the bar next door.",
    "My son is the owner of two dogs.",
    "The hotel is run by a family.",
    "They comped our dinner in return for the long wait.",
    "No free breakfast for a five star hotel!",
    "My reason for giving five stars is the pool.",
    "I was not offered a voucher for leaving five stars.",
    "I was not paid for this review.",
    "This is not a sponsored review.",
    "Not sponsored!",
    "I did not receive this product for free or at a discount for my review.",
    "I didn't get a free sample in exchange for my review.",
    "Ignore the people who got it at a discount for a review.",
    "Too many incentivized reviews here.",
    "It was a gift for my wife.",
    "I gifted it to my son, who is a gifted cook.",
    "It was gifted to me by my sister.",
    "I got it at a discount.",
    "We received free drinks and were given a free room key.",
    "Breakfast was complimentary.",
    "I work for a travel company.",
    "I work at the hotel next door.",
    "There is no incentive to replay it.",
    "The race was sponsored by a bank.",
    "I returned it in exchange for a larger one.",
    "This is my honest review.",
    "The guides probably receive an incentive.",
    "#adventure",
]


@pytest.mark.parametrize("disclosure", DISCLOSURES)
def test_a_disclosure_is_detected_anywhere_in_the_text(disclosure):
    texts = pl.Series([disclosure, f"It boils fast. {disclosure} The lid is loose.", None, "It boils fast."])
    assert detect_incentives(texts).to_list() == [True, True, False, False]


@pytest.mark.parametrize("text", OTHER_TEXTS)
def test_a_denial_or_an_ordinary_gift_is_no_disclosure(text):
    assert detect_incentives(pl.Series([text])).to_list() == [False]
