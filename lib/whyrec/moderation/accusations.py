"""Accusations of a crime. A complaint about quality, price or manners is not one."""

from whyrec.moderation.rules import RELATIVE, STAFF_ROLE, Rule, join_terms

_ACCUSED = join_terms(f"""
    {STAFF_ROLE} he she they he's she's they're his her their staff housekeeping management company business shop store
    dealer(?:ship)? hotel restaurant devs? developers? publishers? people guy man woman lady someone somebody
    neighbou?rs? agency firm bouncer captain security reception crew team vendor me us my our
""")
_IDIOMS = """
    (?:st(?:ole|olen|eals?|ealing))_(?:the_(?:show|spotlight|scene)|(?:my|our|your)_hearts?)
    (?:a|absolute|real|total)_steal (?:highway|daylight)_robbery criminally_[a-z]+ (?:anti-?|against_)(?:theft|fraud)
    (?:theft|fraud)_(?:protection|alerts?) grand_theft (?:prince|den|sea|city)_of_thieves (?:that|it)_hit_(?:me|us)
    hit_(?:me|us)_(?:with|up|that|like|hard) (?:hand|drop)[_-]forged
"""

RULES = (
    Rule(
        """
        thieves (?:is|was|what)_an?_(?:thief|criminal) fraudsters? fraudulent~ defraud~ scam(?:s|med|mers?|ming)?
        swindl~ con_(?:artists?|m[ae]n) conm[ae]n conned_(?:me|us|by|into|out) embezzl~ money[_-]launder~
        launder(?:s|ed|ing)_(?:[a-z]+_)?money pa?edo(?:phile)?s? rapists? molest~ perverts?
        sex(?:ual)?_(?:offenders?|predators?) sexual(?:ly)?_(?:assault|harass|abus)~ grop(?:ed|es|ing) peeping_tom
        extort(?:s|ed|ing|ion)? blackmail~ racketeer~ tax_(?:evasion|fraud) (?:evad|dodg)~_tax~ ponzi pyramid_scheme
        crooks? (?:drug|human|sex)[_-](?:dealers?|dealing|traffick~)
        (?:deal|sell|sold)(?:s|ing)?_(?:drugs|cocaine|heroin|meth)
        (?:belongs?|should_be|ought_to_be)_(?:in_(?:jail|prison)|arrested|locked_up|prosecuted|behind_bars)
        commit(?:s|ted|ting)_(?:[a-z]+_)?(?:fraud|theft|crimes?|perjury|arson) prostitution_ring brothel
        helped_(?:him|her|them)sel(?:f|ves)_to_(?:my|our) without_a_licen[cs]e
        (?:[a-z]+n't|not|never)_pay~_(?:[a-z]+_)?tax~
        (?:went|rifled|rummaged)_through_(?:my|our)_(?:bags?|luggage|things|belongings|suitcases?|purse|wallet)
        (?:dr[io]v(?:e|es|ing))_(?:while_)?drunk joyrid~ beat_(?:me|us|him|her)_up beat_up_(?:my|our|a) criminal_record
        wage_theft child_(?:abuse|labou?r) (?:a|total|complete|pure|is)_fraud frauds
        """,
        exceptions=_IDIOMS,
    ),
    Rule(
        f"""
        thie(?:f|ves|ving) theft stole stolen steals? stealing robbed robbing fraud criminals? felons? liars? convicted
        assault(?:ed|s|ing) harass(?:ed|es|ing) stalk(?:ed|ing) drugged spiked bribe[sd]? bribery kickbacks? corrupt
        illegal(?:ly)? unlicen[sc]ed forged falsif~
        pocket(?:ed|s|ing)_(?:the|my|our)_(?:money|cash|deposit|tips?|change) skimm(?:ed|ing) cloned
        cheat(?:ed|s)_(?:me|us|customers|guests|people|tourists) abus(?:ed|es|ing|er) raped
        (?:punched|slapped|hit|attacked|threatened|kicked|shoved)_(?:me|us|(?:my|our|a)_(?:{RELATIVE}|dog|guest|customer))
        beats?_(?:his|her) sp(?:ied|ies|ying)_on hidden_cameras? secretly_(?:film|record)~ murderer poisoned smuggl~
        counterfeits? (?:took|takes)_(?:the_)?(?:money|cash|jewell?e?ry)_(?:out_of|from) drunk_(?:driv~|at_the_wheel)
        (?:touched|touching)_(?:[a-z]+_){{1,2}}inappropriately break(?:s|ing)_the_law broke_(?:the_law|into)
        """,
        context=_ACCUSED,
        exceptions=_IDIOMS,
    ),
)
