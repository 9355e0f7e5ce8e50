"""Remarks on a person's body, addiction or mental state. A complaint about service or about a thing is not one."""

from whyrec.moderation.rules import STAFF_ROLE, Rule, join_terms

_PERSON = join_terms(f"""
    {STAFF_ROLE} staff staff_members? personnel crew lad(?:y|ies) wom[ae]n m[ae]n guys? girls? bouncers? lifeguards?
    proprietors? innkeepers? guests? people
""")
_SUBJECT = f"(?:{_PERSON}|he|she)"
_LOCATION = "(?:_(?:at|in|on|behind|from|of)_(?:the_|this_|our_)?(?:front_)?[a-z]+|_who_[a-z]+_(?:us|me)(?:_in)?)"
_COPULA = "(?:is|was|are|were|look(?:s|ed)?|seem(?:s|ed)?|appear(?:s|ed)?|act(?:s|ed)|gets?|got)(?:_to_be|_like)?"
_MODIFIER = join_terms("""
    an? so very really quite rather pretty too extremely incredibly also just both all always often clearly obviously
    visibly probably definitely completely totally absolutely morbidly total complete raging bit little kind_of
""")
_SUBJECT_AND_COPULA = f"(?:{_SUBJECT}{_LOCATION}?(?:,?_who)?_(?:[a-z]+ly_)?{_COPULA}|s?he's)"
# Coordinated predicates, as in "rude, slow and". A determiner would start another clause.
_PREDICATES = f"(?:(?:{_MODIFIER}_)*[a-z-]+(?:,|,?_and|,?_but)_){{0,3}}(?:{_MODIFIER}_)*"
# Without it, the word may modify a noun: "The chef is crazy good", "The waiter was rude and ugly carpets ...".
_PREDICATE_END = "(?:_?[.,;:!?)-]+|$|_(?:and|but|or|too|as|at|by|when|who|with|all|every|most|the|in|during))"
_TRAIT = join_terms("""
    fat obese overweight chubby flabby skinny scrawny ugly hideous unattractive toothless pimply smelly
    drunk(?:en)? intoxicated stoned hung_?over alcoholics? (?:drug_)?addicts? junkies?
    crazy insane deranged demented senile psycho(?:tic|path)?s? sociopaths? lunatics? maniacs? unhinged delusional
    neurotic paranoid brain-?dead mentally_(?:unstable|disturbed|challenged|deficient|slow) imbeciles? cretins?
""")
_ONLY_PREDICATE = join_terms("""
    bald nuts mental on_(?:drugs|crack|meth|cocaine) high_on_(?:drugs|something|weed) pigs? cows? whales? slobs? hags?
    (?:off|out_of)_(?:his|her)_(?:meds|head|mind|rocker) (?:sick|not_right)_in_the_head
""")
_BODY = join_terms("""
    body_odou?r bad_breath (?:rotten|yellow|bad|missing|crooked)_teeth (?:beer|fat)_(?:belly|gut) double_chin
    greasy_hair (?:ugly|fat)_(?:face|legs|nose) (?:drinking|drug|alcohol|weight|mental(?:_health)?)_(?:problem|issue)s?
""")
_ODOR = "(?:reek(?:s|ed)|st[aiu]nks?|smel(?:ls|led|t))_of_(?:alcohol|booze|vodka|whiske?y|liquor|beer|sweat)"

RULES = (
    Rule(
        "drunkards? (?:crack|meth)_?heads? fatsos? lard_?ass nut_?(?:job|case)s? old_hags? (?:fat|ugly)_(?:cow|slob)s?"
    ),
    Rule(
        f"{_TRAIT} {_ONLY_PREDICATE}",
        context=f"""
            {_SUBJECT_AND_COPULA}_{_PREDICATES}(?:{_TRAIT}|{_ONLY_PREDICATE}){_PREDICATE_END}
            {_TRAIT},?_(?:(?:and_)?(?:old|little|young|rude|lazy|female|male|night|(?:front_)?desk),?_){{0,2}}{_PERSON}
        """,
        exceptions="""
            (?:non|low)[_-](?:fat|alcoholic) (?:crazy|insane|nuts)_(?:about|for|over) like_crazy
            (?:drunk(?:en)?|intoxicated|crazy|insane)_(?:guests|people|drivers)
            (?:ugly|fat|skinny|smelly|hideous|crazy|insane)_(?:servers|cleaner|guard|guide|boss|trainers|coach)
        """,
    ),
    Rule(
        f"{_BODY} {_ODOR}",
        context=f"""
            {_SUBJECT}{_LOCATION}?_(?:[a-z]+_){{0,4}}(?:has|have|had|with)_<2>{_BODY} (?:his|her|{_PERSON}'s)_<1>{_BODY}
            {_SUBJECT}{_LOCATION}?_(?:{_COPULA}_{_PREDICATES}|(?:who|always)_)?{_ODOR}
        """,
    ),
)
