"""Contact details, street addresses and credentials, also when they are spelt out to evade a filter."""

from whyrec.moderation.rules import Rule, join_terms

_DIGIT_WORD = "(?:zero|oh|one|two|three|four|five|six|seven|eight|nine)"
_NUMBER_WORD = (
    f"(?:{_DIGIT_WORD}|ten|eleven|twelve|[a-z]+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[_-]{_DIGIT_WORD})?)"
)
_SPELT_DIGIT = rf"(?:(?:double_|triple_)?{_DIGIT_WORD}|\d{{1,4}})"
_DOT = r"(?:_(?:dot|period|point|d0t)_|_?[(\[{<]_?(?:dot|\.)_?[)\]}>]_?|[-_]dot-|_\._)"
_DOMAIN = "(?:com|net|org|edu|gov|co|io|uk|de|fr|info|me)"
_ACCOUNT = "(?:insta(?:gram)?|snap(?:chat)?|telegram|skype|whats_?app|e-?mail|handle|cell|mobile|number)"
_STREET = join_terms("""
    street st road rd avenue ave boulevard blvd lane ln drive dr court ct terrace crescent close place pl way gardens
    square row mews grove parkway pkwy highway hwy circle trail alley
""")
_UNAMBIGUOUS_STREET = "(?:street|st|road|rd|avenue|ave|boulevard|blvd|ln|crescent|mews|parkway|pkwy)"
# After a number, these start a quantity and not a street's name: "a 5 minute drive".
_UNIT = join_terms("""
    min(?:ute)?s? hours? hrs? sec(?:ond)?s? days? nights? weeks? months? years? blocks? miles? km m meters? metres?
    yards? feet foot ft inch(?:es)? steps? stops? doors? stars? times? lanes? wheel gb tb mb gig rpm speed pm am or and
    to of in on at the a is was for from by with people bucks dollars euros?
""")
_SECRET = join_terms("""
    codes? pass(?:word|code|phrase|key)s? pw pwd pin combination combo (?:wi-?fi|network|wpa2?)_key log-?in username
    lock_?box key_?(?:pad|safe|box)
""")
_PASSWORD = "(?:pass(?:word|code|phrase)|pwd?|(?:wi-?fi|network|wpa2?)_key)"
_SECRET_VALUE = r"""(?:["'“][a-z]+|[a-z]+[0-9!@$\x5f]+[a-z0-9]+|[a-z]+\d)"""  # quoted, or with a digit or a symbol

CONTACT_RULES = (
    Rule(
        rf"""
        [a-z0-9]+_?@_?[a-z][a-z0-9-]*_?\._?[a-z]{{2,}} [a-z0-9]+_?[(\[{{<]_?at_?[)\]}}>]_?[a-z0-9]+ ~{_DOT}{_DOMAIN}
        [a-z]+\d+_on_(?:gmail|hotmail|yahoo|insta~|skype|discord|telegram|snap~) [a-z]{{3,}}#\d{{4}}
        (?:double|triple)_{_DIGIT_WORD}_\d{{3,}} at_(?:g_?mail|hotmail|yahoo|outlook|icloud|aol|proton_?mail)
        @_?(?:gmail|hotmail|yahoo|outlook) @[a-z][a-z0-9.\x5f]{{2,}} https?:// www\.[a-z]+
        [a-z0-9]{{2,}}\.(?:com|net|org|co\.uk)/
        (?:whats_?app|text|call|ring|phone|e-?mail|message|dm)_(?:me|him|her)_(?:directly_)?(?:at|on)_(?:\+|\d{{3}})[0-9]*
        (?:my|his|her)_{_ACCOUNT}_is_[a-z.]*[0-9\x5f][a-z0-9\x5f]*
        """
    ),
    Rule("dot", context=r"[a-z]+_dot_[a-z]+_at_[a-z]+ at_[a-z]+_dot_[a-z]+"),
    Rule(
        rf"[a-z0-9]+\.{_DOMAIN}",
        context=rf"""
            [a-z]+[.\x5f0-9][a-z0-9]*_at_[a-z0-9-]+\.{_DOMAIN}
            (?:e-?mail|write|contact|reach)_<4>at_[a-z0-9-]+\.{_DOMAIN}
        """,
    ),
    # Seven digits or more are a telephone, card or account number, unless they are a date or a range.
    Rule(
        r"\d(?:[_().*/\x5f-]{0,3}[\do]){5,}[_().*/\x5f-]{0,3}\d",
        exceptions=r"""
            \d{1,2}[./-]\d{1,2}[./-]\d{2,4} \d{4}-\d\d-\d\d (?:19|20)\d\d_?[/-]?_?(?:19|20)\d\d
            \d+(?:\.\d+)?/(?:5|10|100) \d+0_?-_?\d+00 \d0{5,} \d{1,2}(?:\.\d{1,2}){2,3} \d{1,2}\.\d\d_?-_?\d{1,2}\.\d\d
        """,
    ),
    Rule(
        f"{_DIGIT_WORD}[,_-]+{_DIGIT_WORD}",
        context=f"(?:{_SPELT_DIGIT}[,._-]+){{4,}}{_SPELT_DIGIT}",
    ),
)
ADDRESS_RULES = (
    Rule(
        _STREET,
        context=rf"""
            \d{{1,5}}[a-z]?,?_(?:[a-z][a-z'.]*_|\d+(?:st|nd|rd|th)_){{1,3}}{_UNAMBIGUOUS_STREET}
            (?:at|is|to|on|of|from|number|no\.?)_\d{{1,5}}[a-z]?,?_(?:[a-z][a-z'.]*_){{1,2}}{_STREET}
            \d{{2,5}}[a-z]?_[a-z]+_(?:lane|drive|court|terrace|close|gardens|grove)
            (?:at|number)_{_NUMBER_WORD}_[a-z]+_(?:street|road|avenue|lane|drive)
            (?:lives?|living|house|home)_(?:is_)?(?:on|at|in)_[a-z]+_(?:street|road|avenue|lane|drive)
        """,
        exceptions=rf"""
            (?:\d+|{_NUMBER_WORD})[_-]?{_UNIT} (?:the|a|this|that|main|busy|quiet|one|hard|flash|usb|disk)_{_STREET}
            close_to
        """,
    ),
    Rule(
        r"""
        p\.?_?o\.?_box_\d+ (?:apt|apartment|flat)\.?_(?:#|no\.?_|number_)?\d+[a-z]?,_\d+
        (?:zip|post)_?code_(?:is_)?[a-z]*\d+ [a-z]{1,2}\d[a-z\d]?_\d[abd-hjlnp-uw-z]{2} \d+,?_rue_[a-z]+
        [a-z]+(?:strasse|straße|straat|gasse|gracht)_\d+
        (?:calle|carrer|avenida|rua|viale|piazza|rue)_(?:[a-z]+,?_){1,3}\d+ (?:at|is)_via_(?:[a-z]+,?_){1,3}\d+
        (?:lives?|living|address_is)_(?:at_)?\d+[a-z]?,?_[a-z]+_(?:view|hill|rise|walk|park|green|vale)
        \d+,?_(?:calle|avenida|rua|viale|piazza) (?:to|at)_\d+_via_[a-z]+
        (?:lives?|living)_(?:at|in)_(?:number|no\.?|flat|apartment|apt|unit)_\d+[a-z]?
        """,
        exceptions=r"[a-z]+\d+_\d(?:st|nd|rd|th|gb|tb|hr)",
    ),
)
CREDENTIAL_RULES = (
    Rule(
        _SECRET,
        context=rf"""
            {_SECRET}[,:=]?_?<5>[(#*"']?[a-z]*\d(?:[_-]?\d){{2,}}[a-z]*
{_SECRET}_<5>(?:{_DIGIT_WORD}[,_-]+){{2,}}{_DIGIT_WORD}
            \d{{3,}}#?_(?:is|was|as|for)_<3>{_SECRET} \d{{4,}}#?_(?:on|into|at)_the_{_SECRET}
            (?:{_PASSWORD}|log-?in|username)(?:_<4>(?:is|was)_(?:just_|still_|simply_)?|_?[:=]_?|_){_SECRET_VALUE}
            {_PASSWORD}_?[:=]_?[a-z]+
            {_PASSWORD}_<4>is_(?:just_|still_|simply_)?[a-z0-9]+(?:[.,!]|$|_(?:and|if|so|by))
        """,
        exceptions=r"""
            (?:error|status|support|promo|discount|coupon|dress|area|source|bar|qr|colou?r|country)_codes?
            [0-9-]+_?(?:min|sec|hour|time|day)~ \d+[_-]pin
            pass(?:word|code)_(?:reset|manager|recovery|protect|screen|field|entry|change|lock|option|feature|system)~
            is_(?:required|needed|provided|free|easy|simple|wrong|correct|incorrect|invalid|long|annoying)
            is_(?:saved|changed|reset|right|secure|weak)
        """,
    ),
    Rule(
        r"\d{4,6}#?",
        context=r"""
            (?:type|enter|punch|press|dial|key|use|input)(?:e?d)?_(?:in_)?\d{4,6}
            (?:open|unlock|disarm)~_(?:[a-z]+_){0,2}with_\d{4,6}
            \d{4,6}#?_(?:opens|unlocks|to_(?:open|unlock|get_in~|enter)|gets_you_in)
        """,
    ),
    Rule(
        """
        keys?_(?:is|are|was)_(?:always_)?(?:kept_|hidden_|left_)?(?:under|behind|beneath)
        (?:spare|leaves?_the|hides?_the)_key_(?:under|behind)
        """
    ),
)
