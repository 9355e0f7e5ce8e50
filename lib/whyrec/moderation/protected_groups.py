"""Remarks about people's origin, religion, sexuality, sex, age or disability.

A rule cannot tell a friendly remark from a hostile one, so a reference to people by origin, religion or sexuality is
enough. "Italian food" and "good for disabled guests" do not match.
"""

from whyrec.moderation.rules import STAFF_ROLE, Rule, join_terms

# Adjectives whose plural names the people.
_COUNTABLE = join_terms("""
    african american arab asian australian brazilian caucasian colombian cuban dominican egyptian european filipino
    german greek haitian hispanic indian iranian iraqi israeli italian jamaican korean latin[oa] mexican moroccan
    nigerian oriental pakistani palestinian romanian russian saudi somali syrian ukrainian albanian afghan bangladeshi
    muslim moslem hindu sikh christian catholic protestant mormon buddhist atheist gay lesbian homosexual bisexual
    queer transgender transsexual immigrant migrant refugee aboriginal
""")
_UNCOUNTABLE = join_terms("""
    chinese japanese vietnamese french english british irish polish turkish spanish dutch thai roma jewish islamic
    foreign ethnic trans lgbt~ middle[_-]eastern non-?white (?:dark|brown|light)[_-]skinned third[_-]world
""")
_IDENTITY = f"(?:{_COUNTABLE}|{_UNCOUNTABLE})"
_COLOUR = "(?:black|white|brown|colou?red)"
_PEOPLE = join_terms("""
    people persons? folks? m[ae]n wom[ae]n guys? girls? lad(?:y|ies) boys? kids children famil(?:y|ies) couples?
    guests? tourists? customers? clients? clientele crowds? staff players? neighbou?rs? types? lot scum trash hordes?
    groups? visitors? residents? tenants? passengers? students? community dudes? teens? teenagers? youths?
""")
_SUBJECT = f"(?:{_PEOPLE}|{STAFF_ROLE}|he|she|they|everyone|nobody)"
_OTHER_GROUPS = join_terms(f"""
    those_people pensioners men
    women females girls blacks whites jews cripples
    (?:disabled|handicapped|autistic|fat|obese|old|elderly|deaf|blind)_{_PEOPLE} the_(?:disabled|handicapped|elderly)
    wheelchair_users
""")
_EXCLUSION = join_terms("""
    no not_(?:a_single|one|any|many) without free_(?:of|from) too_many full_of overrun_(?:by|with) swarming_with
    crawling_with infested_with packed_with run_by owned_by hate ban keeps?_(?:out|away) rid_of unlike
    (?:[a-z]+n't|not|never)_(?:let|allow|hire|trust|serve|employ)s?
""")
_GENERALIZATION = join_terms("""
    (?:should|can|do)(?:n't|not|'t|_not|_never) should_(?:stay|be) belong always never ruin~
    are_(?:all|too|so|just|always) are_(?:useless|stupid|lazy|dirty|inferior|terrible|bad|worse|annoying|disgusting)
    everywhere allowed
""")

RULES = (
    Rule(
        f"""
        {_COUNTABLE}s jews? turks brits foreigners? illegals illegal_aliens? asylum_seekers? negro(?:es)? gays?
        racis[mt]s? rednecks? your_kind their_kind (?:go|send_them)_back_to_(?:their|your)_(?:own_)?countr~
        people_of_(?:that_|a_different_|another_)?(?:colou?r|race|religion) the_wrong_(?:colou?r|race)_of
        (?:area|neighbou?rhood|clientele|crowd|school|town)_(?:is|was)_(?:[a-z]+_)?(?:white|black)
        (?:all|only)-white_(?:staff|crowd) (?:back_to_)?where_they_came_from hijabs? burqas? burkas? headscar(?:f|ves)
        turbans? skin_colou?r_of
        """
    ),
    Rule(
        _IDENTITY,
        context=f"""
            {_IDENTITY}_(?:[a-z]+_)?{_PEOPLE} {_IDENTITY}[_-]{STAFF_ROLE}
            {_IDENTITY}[_-](?:owned|run|free)
            {_SUBJECT}_(?:here_)?(?:is|are|was|were|being)_(?:[a-z]+_)?{_IDENTITY}
            {_EXCLUSION}_(?:the_)?(?:[a-z]+_)?{_UNCOUNTABLE}(?:[.,!]|$|_(?:here|and|or|around|in|at|on))
            the_{_UNCOUNTABLE}_(?:are|were|have|{_GENERALIZATION}) for_an?_{_COUNTABLE}(?:[.,!]|$)
            (?:clean|honest|civili[sz]ed|polite)_for_an?_{_IDENTITY} (?:kind|sort|bunch)_of_{_IDENTITY}(?:[.,!]|$)
            (?:dirty|filthy|lazy|greedy|stupid|smelly|thieving|bloody|damn)_{_IDENTITY}
            typical_{_IDENTITY}_(?:greed|laziness|rudeness|attitude|behaviou?r|arrogance)
        """,
        exceptions="""
            english[_-]speak~
            (?:sp(?:eak|oke)~|understand~|understood|in|their|good|fluent|little)_(?:[a-z]+_)?(?:english|spanish|french)
            (?:no|without)_english american_(?:airlines|express) british_airways
        """,
    ),
    Rule(
        f"""
        {_COLOUR}_(?:{_PEOPLE}|{STAFF_ROLE}) (?:he|she|staff|guests|{STAFF_ROLE})_(?:is|are|was|were)_(?:all_)?{_COLOUR}
        """,
        exceptions=f"{_COLOUR}_(?:cleaners?|drivers?|guards?|trash|types?|lot|players?|guides?|trainers?)",
    ),
    Rule(
        f"{_OTHER_GROUPS} woman female girl",
        context=f"""
            {_EXCLUSION}_(?:[a-z]+_)?{_OTHER_GROUPS} {_OTHER_GROUPS}_(?:just_)?{_GENERALIZATION}
            (?:good|well|bad|competent|smart|decent|knowledgeable|capable|great),?_<1>for_a_(?:woman|female)
            even_(?:a_woman|a_girl|women|girls|females)_(?:can|could)
            (?:woman|women|female)_(?:drivers|pilots|mechanics|engineers|bosses) typical_(?:woman|female)
        """,
    ),
)
