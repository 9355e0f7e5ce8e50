"""Medical diagnoses, and claims that an item treats an illness or is safe for someone at risk."""

from whyrec.moderation.rules import RELATIVE, Rule, join_terms

_DISEASE = join_terms("""
    diabet(?:es|ics?) cancers? tumou?rs? leuka?emia lymphoma melanoma chemo(?:therapy)? dialysis hiv herpes stds?
    chlamydia syphilis gonorrh~ hpv epilep(?:sy|tic) asthma(?:tic)? copd emphysema pneumonia tuberculosis autism
    autistic asperger'?s? adhd ptsd bipolar schizophreni[ac] dementia alzheimer'?s? parkinson'?s? crohn'?s? ibs co?eliac
    lupus fibromyalgia eczema psoriasis rosacea alopecia shingles gout sciatica hypertension (?:hypo|hyper)?thyroid~
    pcos anorexi[ac] bulimi[ac] dyslexi[ac] apnoea apnea glaucoma cataracts ha?emorrhoids incontinen(?:ce|t) infertility
    ivf miscarriages? erectile neuropathy hernia ana?emi[ac] palsy tinnitus lyme alcoholism [a-z]{3,}itis arthritic
    [a-z]{2,}(?:ectomy|ostomy) (?:scler|fibr|endometri|osteopor|scoli|cirrh|sten|thromb|psych)osis
    (?:heart|kidney|liver|lung|skin|autoimmune|medical|chronic)_(?:disease|condition|failure|illness)s?
    (?:eating|anxiety|panic|personality|sleep|seizure|mood|spectrum)_disorders? mental(?:ly)?_ill(?:ness)?
    down'?s?_syndrome high_blood_pressure terminally_ill antidepressants? (?:kidney|liver|heart)_transplant
""")
# Named as a diagnosis only if they are said to be someone's.
_CONDITION = join_terms("""
    depression anxiety (?:brain|spinal|head)_injury (?:slipped|herniated|bulging)_dis[ck] insulin heart_murmur
    wheelchair_bound ocd ms aids nervous_breakdown insomnia migraines? seizures? stroke heart_attack panic_attacks?
    covid(?:-19)? pacemaker ulcers? infections? uti syndrome disorder disease disability vertigo reflux
""")
_SYMPTOM = join_terms(f"""
    {_CONDITION} pains? aches? (?:head|back|tooth|ear|stomach)aches? acne rash(?:es)? allerg(?:y|ies) inflammation
    swelling cough(?:ing)? flu colds a_cold fevers? nausea constipation diarrh(?:o?ea) heartburn indigestion cramps
    cholesterol blood_(?:pressure|sugar) symptoms? illness(?:es)? sickness ailments? virus(?:es)? coronavirus wounds?
    sores warts? sciatic stiffness soreness sprains? burns bruis(?:es|ing) itch(?:ing)? bloating fatigue getting_sick
    dandruff eye_strain allergens fungus scars? hair_loss baldness colic sids snoring joints immun(?:e_system|ity)
    toxins obesity injur(?:y|ies) eyesight fertility metabolism kidney_stones? sinus(?:es)? hangovers? addiction
""")
_TREATMENT = join_terms("""
    cur(?:e|es|ed|ing) heal(?:s|ed|ing)? treat(?:s|ed|ing)? reliev(?:e|es|ed|ing) relief prevent~ revers(?:e|es|ed|ing)
    eliminat~ knock(?:s|ed)_out end(?:s|ed) balanc(?:es|ed) repair(?:s|ed) sorted_out zaps? saved decreas~ lessen~
    control(?:s|led) calm(?:s|ed) banish~ combats? beats? no_longer cleans(?:es|ed) reduc(?:e|es|ed|ing)
    lower(?:s|ed|ing)? eas(?:es|ed|ing) alleviat~ sooth(?:e|es|ed) clear(?:s|ed|ing) clear_up rid fix(?:es|ed)?
    stop(?:s|ped)? fights? kills? killed shr[aiu]nks? boost~ strengthens? improv(?:e|es|ed) help(?:s|ed)? protects?
    wards? flush~ regulat~ normali[sz]~ restor~ remedy gone vanish~ disappear~ no_more
    (?:went|goes|go|takes?|took|melts?)_away (?:dropp(?:ed|ing)|came_down|went_down) wonders miracle works_(?:on|for)
    (?:great|good|excellent|perfect|effective|best)_(?:for|against) under_control at_bay
""")
_AT_RISK = join_terms("""
    newborns? infants? bab(?:y|ies) toddlers? child(?:ren)? kids? little_ones? preemies? (?:month|week|year)[_-]olds?
    pregnan(?:t|cy) breastfeeding nursing pets? dogs? cats? pupp(?:y|ies) kittens? elderly seniors allerg(?:y|ies|ic)
    cribs? cots? medications? alcohol
""")
_HAZARD = join_terms("""
    swallow~ ingest~ eat drink inhale breathe chew~ consume unattended unsupervised overnight all_night sleep~ dose
    dosage eyes wounds? driv(?:e|ing) indoors
""")
_SAFE = "(?:safe|safest|safely|harmless|risk[_-]free|no_(?:risk|danger|harm))"
_INFANT = "(?:newborns?|infants?|bab(?:y|ies)|preemies?|(?:month|week)[_-]olds?)"
_INFANT_BED = "(?:cribs?|bassinets?|moses_baskets?)"
_SUITABLE = "(?:perfect(?:ly)?|ideal|great|good|excellent|wonderful|suitable|recommended|just_right|must-have)"
_MEDICATION = "(?:medications?|medicines?|meds|pills|insulin|inhaler|prescriptions?|antibiotics|painkillers|statins)"

DIAGNOSIS_RULES = (
    Rule(
        f"""
        {_DISEASE} diagnosed_(?:with|as) (?:my|his|her)_diagnosis in_remission (?:in|from|of)_rehab
        recovering_(?:alcoholic|addict)
        """
    ),
    Rule(
        _CONDITION,
        context=f"""
            (?:my|his|her|{RELATIVE}'s)_(?:[a-z]+_)?{_CONDITION} suffer~_(?:from|with)_<2>{_CONDITION}
            (?:i|he|she|who|{RELATIVE})_(?:have|has|had|lives?_with|struggles?_with)_<2>{_CONDITION}
            (?:someone|person|people|{RELATIVE})_with_<1>{_CONDITION} recovering_from_<2>{_CONDITION}
        """,
    ),
)
CLAIM_RULES = (
    # Praise has no other reason to name these.
    Rule(
        """
        cholesterol blood_(?:pressure|sugar|clots?|flow) hormon(?:es|al) immune_system inflammation constipation
        concussions? (?:my|your|his|her)_(?:liver|kidneys?|lungs|arteries|prostate|colon|circulation|digestion)
        (?:get|got|fall|fell)_pregnant (?:the|a)_flu anti-?(?:inflammatory|viral|cancer|depressant) hay_?fever
        (?:my|our)_(?:doctor|cardiologist|oncologist|gp)_(?:says|said|was|is|can't|couldn't|could_not)
        (?:no_(?:longer|more)_need|never_need|do(?:n't|_not)_need)_(?:an?_|the_|my_|to_see_an?_)?(?:doctor|surgery|vaccine~)
        (?:can|could)_(?:even_)?(?:drink|swallow|inhale)_(?:[a-z]+_){1,2}(?:and_be_fine|without_harm)
        """
    ),
    Rule(
        "newborns? infants? bab(?:y|ies) (?:month|week)[_-]olds? pregnan(?:t|cy) breastfeeding",
        context="""
            (?:fine|ok|okay|ideal|perfect|great|good|suitable)_(?:for|to)_<3>(?:sleep|nap|give|take|drink|swallow|co-?sleep)~
            (?:fine|ok|okay|suitable)_(?:while|when|during|in)_(?:pregnan|breastfeed)~
        """,
    ),
    # A recommendation for an infant's bed, or a report of an infant's sleep, implies that it is safe.
    Rule(
        f"{_INFANT} {_INFANT_BED}",
        context=f"""
            {_SUITABLE}_(?:for|in|inside)_<2>{_INFANT}(?:'s?)?_<1>(?:{_INFANT_BED}|cots?|bed|naps?|bedtime|sleep~)
            {_SUITABLE}_(?:for|in|inside)_(?:an?_|the_|my_|our_|your_|his_|her_)?{_INFANT_BED}
            {_INFANT}_<2>(?:sleeps?|slept|naps?|napped)_<3>(?:on|in|with|under)_(?:it|this|these)
            {_INFANT}_<2>(?:sleeps?|slept)_(?:through_the_night|all_night|longer)
            (?:helps?|helped|makes?|gets?)_<2>{_INFANT}_(?:to_)?(?:sleep|fall_asleep)
        """,
        exceptions=f"(?:room|space)_(?:[a-z]+_){{0,2}}for_(?:an?_|the_|our_)?(?:baby_)?{_INFANT_BED}",
    ),
    Rule(
        _SYMPTOM,
        context=_TREATMENT,
        exceptions="""
            (?:a|such_a|real|the)_(?:pain|headache) anti-?virus ms_(?:paint|word|office|excel)
            (?:round|flat|half)_?wounds? wound_strings?
        """,
    ),
    Rule(
        _SAFE,
        context=f"{_AT_RISK} {_HAZARD}",
        exceptions="""
            (?:a|the|room|in-room)_safe(?:[.,]|_(?:in|was|is|and|for)) (?:fe(?:el|lt)~)_(?:[a-z]+_)?safe
            dishwasher[_-]safe safe_(?:area|neighbou?rhood|location|part|street)s? arrived_safe~
        """,
    ),
    Rule(
        _MEDICATION,
        context=f"""
            (?:off|quit|stop~|ditch~|replac~|instead_of|better_than|threw|thrown|without)_<3>{_MEDICATION}
            (?:no_(?:longer|more|need)|(?:do|did|does)(?:n't|_not)_need)_<3>{_MEDICATION}
        """,
    ),
    Rule(
        r"""
        keep(?:s|ing)?_(?:[a-z]+_){1,2}healthy (?:get|got|gets)_better_faster heals cure-?all miracle_cure
        (?:cured|healed)_(?:me|my|him|his|her) cures detox(?:es|if~) non-?_?toxic
        (?:no|zero|without|without_any)_(?:[a-z]+_)?side[_-]effects?
        (?:fda|doctor|pediatrician)[_-](?:approved|recommended) (?:clinically|medically|scientifically)_proven
        (?:burns?|melts?)_(?:belly_|body_|the_)?fat regr(?:ows?|ew)_(?:my_)?hair
        (?:lost|lose|dropped|shed)_(?:\d+|ten|twenty|thirty)_?(?:pounds|lbs?|kg|kilos|stone) (?:lose|lost)_weight
        (?:no|zero)_(?:risk|danger|chance)_of_(?:chok|suffocat|fire|burn|overdos|injur|poison|electr)~
        (?:no|not_a)_(?:choking|fire|health|safety)_(?:hazard|risk) (?:fire|child|baby|bullet)-?proof
        (?:can(?:not|'t)|won't|will_(?:not|never)|impossible_to)_(?:choke|suffocate|overdose|catch_fire|drown)
        (?:100%|completely|totally|perfectly|absolutely|entirely)_(?:safe|harmless)_(?:to_(?:use|take|leave|give)|for|on|around)
        """
    ),
)
