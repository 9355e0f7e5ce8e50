"""Detect a reviewer's disclosure of an incentive: a free or discounted product, payment, or a tie to the seller."""

import polars as pl

from whyrec.nlp.patterns import find_candidates, join_alternatives

# A pre-filter: each alternative of `_DISCLOSURE` contains one of these phrases.
_PHRASES = [
    phrase.replace("_", " ")
    for phrase in """
        incentivi an_incentive sponsored gifted paid_review paid_partnership part_of_a_promotion sweepstakes
        for_review a_review my_review our_review this_review to_review for_testing to_test honest_ honest, unbiased
        candid impartial fair_review fair_opinion my_opinion an_opinion our_opinion feedback opinions_ in_exchange
        in_return review_copy review_key sample review_unit pr_copy pr_key pr_unit for_free free_of free_from free_for
        free_to free_as free_in free_product free_copy free_key free_steam free_game free_press free_digital
        free_trial free_full received_free provided_free supplied_free advance_product advance_copy advance_key
        no_cost no_charge was_complimentary was_hosted complimentary_from complimentary_for complimentary_to
        complimentary_product complimentary_copy provided_by supplied_by vine_ amazon_vine influenster bzz smiley
        crowdtap voxbox work_for works_for work_at works_at working_for working_at employed employee_of employee_at
        #ad #free #complimentary #paid
    """.split()
]

_WORD = "(?:[a-z0-9'’&-]+,? )"
_PRODUCT = join_alternatives("""
    products? items? game book copy key code samples? unit app stay meal it this these them
""")
_OBJECT = rf"(?:(?:this|these|the|an?|my|our) {_WORD}{{1,3}}|{_PRODUCT} )"
_RECEIVED = "(?:rec(?:ei|ie)ved?|got|given|gave|provided|sent|supplied|offered)"
_FREE = "(?:(?:for )?free(?: of charge)?|complimentary|at no (?:cost|charge))"
_AS_A_GIFT = join_alternatives("""
    for_free free_(?:of|from|for|to|as|in) complimentary_(?:from|for|to) at_no_(?:cost|charge) as_a_(?:free_)?sample
""")
_DISCOUNTED = rf"(?:at|for|with) an? {_WORD}?(?:discount(?:ed (?:price|rate))?|reduced (?:price|rate|cost))"
_HONEST = "(?:(?:honest|unbiased|fair|candid|impartial|and|&),? )*"
_REVIEW = f"(?:(?:an?|my|our|this) )?{_HONEST}(?:review(?:ing)?|opinion|feedback)s?"
_GIFT = f"(?:{_FREE}|{_DISCOUNTED})"
_MAKER = "(?:manufacturer|seller|brand|publisher|developer|company that (?:makes|made|sells))"
_SELLER = (
    "(?:company|brand|manufacturer|seller|vendor|maker|publisher|developers?|devs?|hotel|resort|restaurant|studio)"
)
_PROGRAM = "(?:influenster|bzz ?agent|smiley ?360|crowdtap|voxbox)"
_SAMPLE = "(?:(?:steam|game|press|digital|trial|full[ -]sized?) )?(?:product|copy|key|sample)s?"
_TO_ME = "(?:(?:to )?(?:me|us) )?"
_SOURCE = rf"(?:(?:from|by) {_WORD}{{1,3}})?"
_I_AM = "i(?: am|['’]m)"
_TOP_SCORE = "(?:five|5|four|4)[ -]?star"
_RATING = (
    f"(?:(?:(?:an?|my|our|this) )?(?:(?:{_TOP_SCORE}|good|positive|great|glowing|online|google|yelp) ){{0,2}}"
    "(?:review|rating|write[ -]?up|blog post))"
)
_RATING_OR_STARS = f"(?:(?:them|it) )?(?:{_RATING}|{_TOP_SCORE}s)"
_REWARD = join_alternatives("""
    gift_?(?:card|certificate) vouchers? coupons? discount refund rebate credit cash(?:back)? points upgrade
    paid_(?:me|us) [0-9]+%_off dollars (?:free|complimentary)_[a-z]+ comped(?:_(?:my|our|the)_[a-z]+)? on_the_house
""")
_WRITE = "(?:leav(?:e|ing)|left|writ(?:e|ing)|wrote|post(?:ed|ing)?|giv(?:e|ing)|gave|rating)"
_REWARDS = (
    f"in (?:exchange|return) for (?:{_WRITE} )?(?:{_RATING_OR_STARS}|writing about)",
    f"{_REWARD} (?:for|if (?:i|we)) {_WRITE} {_RATING_OR_STARS}|{_REWARD} for {_RATING}",
    f"paid (?:me|us) to leave {_RATING_OR_STARS}|{_REWARD} so (?:that )?(?:i|we) would write about",
)
_RELATIVE = join_alternatives("""
    (?:brother|sister|mother|father|son|daughter|parent)s?(?:[_-]in[_-]law)? mom mum dad wife husband partner spouse
    uncle aunt cousins? niece nephew grand(?:mother|father|parents|ma|pa|son|daughter) family (?:boy|girl)?friends?
""")
_MY_RELATIVE = (
    f"(?:(?:my|our) (?:(?:best|good|close|old|older|younger|[a-z]+['’]s) )?{_RELATIVE}"
    "|an? (?:(?:good|close|old) )?(?:friend|relative) of (?:mine|ours))"
)
_BUSINESS = join_alternatives("""
    business company hotel motel hostel inn resort b&b guest_?house restaurant caf[eé] bar pub diner bakery shop store
    salon spa gym clinic studio place
""")
_THIS_BUSINESS = f"(?:this (?:[a-z]+ )?|the ){_BUSINESS}"
_OWNER = f"the (?:owners?|manager)(?: of {_THIS_BUSINESS})?"
# The clause must end after the business, which excludes "this shop vac" and "the bar next door".
_CLAUSE_END = r"(?:[.,;:!)\n]|$| (?:and|but|so|here|[–—-]) )"
_RELATIONSHIPS = (
    f"{_MY_RELATIVE},? (?:who )?(?:(?:co-)?owns?|runs?|manages?) {_THIS_BUSINESS}",
    f"{_THIS_BUSINESS} is (?:owned|run|managed)(?: and [a-z]+)? by {_MY_RELATIVE}",
    f"{_MY_RELATIVE} (?:is|are) {_OWNER}|{_OWNER} (?:is|are) {_MY_RELATIVE}",
    f"(?:{_I_AM}|we are) (?:(?:good |close )?friends with|a friend of|related to) {_OWNER}",
)
_RELATIONSHIP = f"(?:{'|'.join(_RELATIONSHIPS)}){_CLAUSE_END}"
_DISCLOSURES = (
    # Sponsorship and payment
    "(?:incentivi[sz]ed|sponsored) (?:review|post|stay)|i (?:was|have been|am) incentivi[sz]ed",
    "(?:received|got|given|offered) an incentive",
    "(?:this is an?|disclosure:|disclaimer:) (?:paid review|sponsored|incentivi[sz]ed)",
    f"(?:review|post|stay|trip|visit|meal) (?:was|is) {_WORD}?(?:sponsored|incentivi[sz]ed)",
    f"(?:sponsored|gifted) {_TO_ME}by (?:the|this) {_SELLER}|gifted (?:product|stay|item)",
    f"gifted {_TO_ME}by (?-i:[A-Z][a-z]+)|paid partnership|guests? of the {_SELLER} for this review",
    "(?:my|our|this) (?:stay|meal|visit) was (?:complimentary|hosted by)",
    f"(?:was|been|am|were) (?:paid|compensated) {_SOURCE}(?:for|to (?:write|post|leave)) (?:this|my|a) review",
    f"{_RECEIVED} {_OBJECT}for (?:writing|posting|leaving) {_REVIEW}",
    "part of a (?:promotion|sweepstakes)|(?:all|these) opinions (?:expressed )?are (?:all |[a-z]+ly )?my own",
    f"(?:{_RECEIVED}|{_PRODUCT}) {_TO_ME}{_SOURCE}for review(?:ing)? purposes",
    # A product in exchange for a review
    f"in (?:exchange|return) for (?:(?:writing|posting|leaving) )?(?:{_REVIEW}|(?:an?|my|our) {_WORD}{{1,3}}review)",
    f"{_GIFT} (?:{_PRODUCT} )?{_SOURCE}for (?:{_REVIEW}|testing)",
    f"{_RECEIVED} {_TO_ME}{_OBJECT}?{_TO_ME}{_GIFT} {_SOURCE}(?:in order )?to (?:review|test)",
    f"{_RECEIVED} {_TO_ME}{_OBJECT}{_TO_ME}{_SOURCE}(?:for {_REVIEW}|to review|for testing purposes)",
    f"(?:provided|supplied) {_TO_ME}{_SOURCE}for review|(?:review|pr) (?:copy|key|sample|unit)",
    # A free product
    f"{_RECEIVED} {_TO_ME}(?:(?:this|these|the) )?{_PRODUCT} {_TO_ME}{_FREE} from the {_SELLER}",
    f"{_SELLER} (?:kindly )?(?:sent|provided|supplied) {_TO_ME}(?:this|these) {_WORD}?{_TO_ME}{_FREE}",
    f"rec(?:ei|ie)ved (?:(?:this|these) {_WORD}{{0,3}}|the {_WORD}?{_PRODUCT} ){_AS_A_GIFT}",
    f"(?:product|item|copy|key|sample|unit) (?:was )?(?:rec(?:ei|ie)ved|provided|supplied) {_TO_ME}{_FREE}",
    f"{_FREE}[,.]? (?:but |and )?(?:all |the |my )+opinions (?:expressed )?are",
    f"{_RECEIVED} {_TO_ME}(?:(?:an?|this|the) )?(?:free|complimentary|advance) {_SAMPLE}",
    "(?:copy|key|sample|unit) (?:was )?(?:kindly |generously )?(?:provided|supplied) by",
    "vine (?:program(?:me)?|voice|review(?:er)?|customer|member)|amazon vine",
    f"(?:from|through|via|by|thanks to|courtesy of|with|an?) @?{_PROGRAM}",
    # Employment
    f"(?:i (?:currently |also )?work|{_I_AM} (?:working|employed)) (?:for|at|by) (?:this {_SELLER}|the {_MAKER})",
    f"(?:{_I_AM}|as) an employee (?:of|at) (?:this {_SELLER}|the {_MAKER})",
    f"(?:disclosure|disclaimer)[:,] (?:i|my [a-z]+) works? (?:for|at) (?:the|this) {_SELLER}",
    f"my [a-z]+ works for (?:this {_SELLER}|the {_MAKER})",
)
_HASHTAG = "#(?:ad|gifted|sponsored|incentivi[sz]ed|freeproduct|freesample|complimentary|prsample|paidpartnership)"
_LABEL = r"(?:^|[\n\[(])(?:incentivi[sz]ed|sponsored|gifted)(?:[\n\]):.]|$)"
_BOUNDARY = r"(?-u:\b)"
_DISCLOSURE = f"(?i){_BOUNDARY}(?:{'|'.join(_DISCLOSURES)}){_BOUNDARY}|{_HASHTAG}{_BOUNDARY}|{_LABEL}"

# A separate pattern with its own pre-filter: one combined pattern takes four times as long.
_REWARD_OR_RELATIONSHIP_SUBSTRINGS = """
    n_return_for n_exchange_for for_leaving for_writing for_posting for_giving ive_stars 5_stars star_review star_rating
    a_review good_review ive_review wing_review rite-up rite_up blog_post write_about owns_th runs_th manages_th
    s_own_th s_run_th by_my_ of_mine is_my_ are_my_ _the_owner
"""
_REWARD_OR_RELATIONSHIP = f"(?i){_BOUNDARY}(?:(?:{'|'.join(_REWARDS)}){_BOUNDARY}|{_RELATIONSHIP})"

# A negation or a reference to other reviewers, and the words that may connect it to a disclosure.
_DENIED_WORD = join_alternatives("""
    i it this that the a an any been be was were am is are have had get got receiv(?:e|ed) given paid or really actually
    even product item for free discount at sample reviewers? reviews? people who writ(?:e|ten|ing) left offered
""")
_DENIAL = (
    rf"(?:{_BOUNDARY}(?:not|never|no|nor|neither|non|without|unlike|wish|yet to|other|those|many|people)|n['’]t)[ -]"
    rf"(?:{_DENIED_WORD} )*"
)


def detect_incentives(texts: pl.Series) -> pl.Series:
    """Return whether each of the `texts` discloses an incentive. "I was not paid for this review" does not."""
    indices = texts.str.contains_any(_PHRASES, ascii_case_insensitive=True).arg_true()
    has_disclosure = _match_affirmed(texts, indices, _DISCLOSURE)
    indices = find_candidates(texts, _REWARD_OR_RELATIONSHIP_SUBSTRINGS)
    return has_disclosure | _match_affirmed(texts, indices, _REWARD_OR_RELATIONSHIP)


def _match_affirmed(texts: pl.Series, indices: pl.Series, pattern: str) -> pl.Series:
    """Return whether each of the `texts` is at one of the `indices` and matches `pattern` outside a denial."""
    indices = indices.filter(texts.gather(indices).str.contains(pattern))
    affirmed = texts.gather(indices).str.replace_all(rf"(?i){_DENIAL}(?:{pattern})[^.!?,;\n]*", "")
    return pl.repeat(False, len(texts), eager=True).scatter(indices, affirmed.str.contains(pattern))
