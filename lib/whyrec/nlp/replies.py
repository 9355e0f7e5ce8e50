"""Separate a shop's reply from the customer's text that an export has joined it to.

A reply starts at a header such as "Response from the owner:", at a speaker label such as "Owner:", or at an opening
such as "Thank you for your review". The same words inside a sentence are the customer's.
"""

import polars as pl

from whyrec.nlp.patterns import find_candidates, join_alternatives

_SUBSTRINGS = "esponse esponded eply eplied nswer_f nswer: omment_f omment: essage_f ponse_d ntwort spuest spost"

_ROLE = join_alternatives("""
    owners? management managers? seller developers? dev brand hosts? hotel property business company shop store merchant
    vendor manufacturer retailer supplier restaurant publisher employer proprietor landlord operator provider airline
    team staff admin official representative support customer_(?:service|care|relations) guest_relations
""")
_ROLES = rf"(?i-u:(?:(?:general|app) )?{_ROLE}(?: {_ROLE})?)"
_NAME = r"(?:[A-Z][^ \n:<>,]*(?: (?:(?:of|the|and|de) )?[A-Z&][^ \n:<>,]*){0,3}|[a-z0-9-]+\.com)"
_AFFILIATION = rf"(?:(?:,| at| of| from| by) {_NAME}| \([^()\n]+\))*"  # ", General Manager at Dune Inn"
_NOUN = "(?i-u:response|reply|answer)"
_FROM = "(?i-u: (?:from|by|of)(?: the| our)? )"
_TRANSLATED_TITLE = join_alternatives("""
    Réponse_(?:du_propriétaire|de_l['’]établissement|du_vendeur|de_la_direction)
    Antwort_(?:vom_Inhaber|des_Inhabers|des_Verkäufers|der_Unterkunft)
    Respuesta_del_(?:propietario|vendedor|alojamiento) Risposta_d[ae]l_proprietario Resposta_do_proprietário
""")
_TITLE = (
    rf"(?:(?:(?:{_NOUN}|(?i-u:comment|message)){_FROM}{_ROLES}|{_NOUN}{_FROM}{_NAME}(?: {_ROLES})?"
    rf"|{_ROLES}(?:['’][sS]?)? (?:{_NOUN}|[Cc]omment)){_AFFILIATION}|{_TRANSLATED_TITLE})"
)
_VERB = "(?i-u:(?:has )?(?:responded|replied)(?: to this review)?)"

_TAG = r"(?:</?[A-Za-z][^<>]*>|\[/?[a-z][a-z0-9]*\]|\*\*|&nbsp;)"
_LINE_BREAK = r"(?:\n|<(?i-u:br|hr|/?(?:p|div|li|h[1-6]|blockquote))(?: [^<>]*)?/?>)"
_PADDING = rf"(?:[ \t\n]|{_TAG})*"
_MONTH = r"(?i-u:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?)"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_DATE = join_alternatives(rf"""
    [0-9]+[./-][0-9]+[./-][0-9]+ (?:{_DAY}_)?{_MONTH}_(?:{_DAY},?_)?[0-9]{{4}} {_MONTH}_{_DAY} {_DAY}_{_MONTH}
    (?:an?|[0-9]+)_(?:minute|hour|day|week|month|year)s?_ago yesterday today
""")
_TIME = r"(?:(?:,| at| @)? [0-9]+:[0-9:]+ ?(?i-u:[ap]m)?)"
_TIMESTAMP = rf"(?:{_PADDING}[,(\[|·•–—-]? *(?i-u:(?:responded|replied|posted|on|dated) )*{_DATE}{_TIME}?[)\]]?)"
_NEW_SENTENCE = rf"{_PADDING}[A-ZÀ-Ý]"
_GREETING = rf"{_PADDING}(?:Thanks?|Dear|Hi|Hello|We)[ ,'’]"

_LINE_START = rf"(?:^|{_LINE_BREAK})(?:[ \t>*#=\[(|↳–—-]|{_TAG})*"
_LINE_END = rf"(?:[ \t\])*=-]|{_TAG})*{_LINE_BREAK}"
_SEPARATOR = rf"(?:{_PADDING}[:\])–—-]+)"
# Without a colon, a date or a line break, only a greeting shows that a title is a header.
_HEADER = (
    rf"(?:{_TITLE}(?:(?:{_TIMESTAMP}{_SEPARATOR}?|{_PADDING}:|{_LINE_END}){_NEW_SENTENCE}|{_SEPARATOR}?{_GREETING})"
    rf"|(?:{_NAME}|(?:The |A )?{_ROLES}) {_VERB}{_TIMESTAMP}{_SEPARATOR}?{_NEW_SENTENCE}"
    rf"|(?:{_NAME} )?(?:{_NOUN}|{_VERB}):{_GREETING})"
)
# At the start of a line, any text may follow.
_LINE_HEADER = (
    rf"{_LINE_START}(?:{_TITLE}{_TIMESTAMP}?(?:{_PADDING}:|{_LINE_END})"
    rf"|{_ROLES} {_VERB}(?::{_NEW_SENTENCE}|{_LINE_END}))"
)
# After an unfinished sentence, only a capital shows where a header starts.
_CAPITALIZED_HEADER = (
    rf"(?:(?:Response|Reply|RESPONSE|REPLY){_FROM}{_ROLES}"
    rf"|(?:Owner|Management|Seller|Developer|Brand|Host|Hotel)(?:['’]s)? {_NOUN})"
    rf"(?:{_TIMESTAMP}:?|:){_NEW_SENTENCE}"
)
_HTML_CONTAINER = r"""<(?:div|p|span|blockquote|section) [^<>]*class=["'][^"'<>]*(?i-u:response|reply)[^<>]*>"""
_HEADER_AFTER_SENTENCE = rf"""(?:^|{_LINE_BREAK}|[.!?)"|–—…-])(?:[ \t>*#=\[(|↳–—-]|{_TAG})*{_HEADER}"""
_REPLY_START = f"{_LINE_HEADER}|{_HEADER_AFTER_SENTENCE}|{_CAPITALIZED_HEADER}|{_HTML_CONTAINER}"

# "Management response: none" is the customer's verdict, and "My reply: ..." is the customer's reply.
_NO_RESPONSE = "(?:none|nothing|nil|zero|silence|crickets|n/a)"
_VERDICT = join_alternatives(r"""
    yes no never (?:very_)?(?:poor|slow|fast|quick|prompt|good|bad|rude) great excellent terrible awful useless
    non-?existent [0-9]+/[0-9]+
""")
_CUSTOMER_COLON = (
    rf"(?i)((?-u:\b)(?:my|the|their|his|her) (?:[a-z']+ )?{_NOUN}):"
    rf"|({_NOUN}{_PADDING}):({_PADDING}{_VERDICT} *(?:[.(\n<\[]|$))"
    rf"|:({_PADDING}{_NO_RESPONSE} *(?:[.,!(\n<\[]|$))"
)
_CUSTOMER_UPDATE = rf"\n[ \t]*(?i-u:update|edit|customer (?:update|follow-up)|my {_NOUN}){_TIMESTAMP}? *:"

# Replies without a header. The pre-filter matches the end of a speaker label, or a part of an opening or a signature.
_HEADERLESS_SUBSTRINGS = r"""
    er: tor: eam: ent: ons: are: er\] eam\] ent\] \):_ \*\*: b>: :_Our :_All_o :_We_ :_Sorry :_Dear for_your aking_the_t
    ging_this g_with_us r_choosing r_sharing orry_to_ apologi e_Management
"""
_SENTENCE_START = rf"(?:{_LINE_BREAK}|[.!?…][ \t])(?:[ \t>*|↳–—-]|{_TAG})*"
_PRAISE = "(?:(?:kind|honest|detailed|valuable|candid|recent|lovely|great|positive|wonderful) )?"
_THANKED_ACTION = join_alternatives(rf"""
    your_{_PRAISE}(?:review|feedback) sharing_your_{_PRAISE}(?:review|feedback|experience_with_us|concerns)
    taking_the_time_to_(?:review|(?:write|leave|post|share|give)_(?:us|your|a_review|this_review))
    bringing_this_to_our
""")
# Customers quote these thanks in their own text, so they start a reply only at the start of a line.
_THANKED_VISIT = "(?:(?:staying|dining|shopping) with us|choosing (?:us|our|to stay))"
_THANKS = "(?:Thank you|Thanks|Many thanks)(?: (?:so|very) much)?"
_WE_ARE_SORRY = "We(?: are|['’]re| were) (?:(?:so|very|truly|really) )?sorry"
_OPENING = (
    rf"(?:{_THANKS} for {_THANKED_ACTION}|{_WE_ARE_SORRY} to (?:hear|read|learn) (?:this|(?:that |about |of )?your?)"
    r"|We (?:sincerely )?apologi[sz]e for (?:the inconvenience|any inconvenience|your))[ ,.!]"
)
_SALUTATION = rf"(?:Dear|Hi|Hello) [^\n,.!:<]{{1,30}}(?:\. [A-Z][a-z]+)?[,!.]{_PADDING}"
_SIGNED_PARAGRAPH = rf"{_LINE_BREAK}(?:Our|We|Dear) [^\n]+[.!,][ \n–—-]+The Management\.?\s*$"
_UNLABELLED_REPLY = (
    rf"(?:^|{_SENTENCE_START})(?:{_SALUTATION}(?i-u:(?:thank you|thanks) for {_THANKED_ACTION}[ ,.!]"
    rf"|we(?: are|'re) sorry to hear|we apologi[sz]e)|(?:{_SALUTATION})?{_OPENING})|{_SIGNED_PARAGRAPH}"
    rf"|{_LINE_BREAK}{_PADDING}(?:{_SALUTATION})?(?i-u:{_THANKS}) for {_THANKED_VISIT}[ ,.!]"
)

# Customers use roles as headings too, so the text after a label decides. "Staff:" and "Hotel:" are common headings
# and need the shop's first person. After "Owner:" or "Support team:", a statement in the present tense is enough.
_SPEAKER = join_alternatives("""
    (?:(?:hotel|property|business|shop|store|restaurant)_)?owners? proprietor seller vendor manufacturer developer
    (?:general|hotel|store)_manager the_management guest_relations customer_care
    (?:customer_(?:service|care|support)|guest_relations|support|management)_team
""")
_PRESENT_PREDICATE = "(?: [a-z-]+){0,4} (?:is|are|has|have|comes?|gets?|offers?|uses?) "
_SHOP_STATEMENT = (
    rf"(?:(?:All (?:of )?our|Our){_PRESENT_PREDICATE}|{_WE_ARE_SORRY}|We (?:apologi[sz]e|regret)|{_OPENING}"
    r"|Sorry (?:to hear|you)|Dear (?i-u:guest|customer))"
)
_SPEAKER_STATEMENT = (
    rf"(?:(?:The|All|Every|Each|This|These){_PRESENT_PREDICATE}|[A-Z][a-z]+s are |Thanks?[ ,.!]|Sorry|{_SALUTATION}"
    r"|We(?:['’]re| are| have [a-z]+ed| will| always| hope| appreciate| offer| serve| use| take| pride| strive) )"
)


def _build_label_pattern(role: str) -> str:
    """Return a pattern for `role` as a speaker label, with a colon or in square brackets."""
    return rf"(?:(?:{role}(?: \([^()\n]+\))?{_TAG}*:|\[{role}\]:?){_PADDING})"


_LABELLED_REPLY = (
    rf"{_SENTENCE_START}(?:{_build_label_pattern(f'(?i-u:{_SPEAKER})')}{_SPEAKER_STATEMENT}"
    rf"|{_build_label_pattern(f'(?:{_ROLES}|(?i-u:{_SPEAKER}))')}{_SHOP_STATEMENT})"
)
_HEADERLESS_REPLY_START = f"{_UNLABELLED_REPLY}|{_LABELLED_REPLY}"
# "Owner: The owner is lovely" describes the role, and "They wrote:\nDear guest" quotes the shop. In both, the
# ASCII letter after group 1 is masked.
_CUSTOMER_SUBJECT = join_alternatives("""
    owners? hosts? hostess managers? sellers? developers? devs? man woman lady guys? couple family people agents? room
    suite
""")
_CUSTOMER_HEADING = rf"([:\]]{_PADDING})[TO]((?:he|ur|his) {_CUSTOMER_SUBJECT} (?:is|are|has|have|who|and) )"
_QUOTED_MESSAGE = (
    rf"((?:said|says|wrote|read|reads|e-?mail|letter|note|got|received|this):\s*(?:{_SALUTATION})?)[A-Za-z]"
)


def split_replies(texts: pl.Series) -> pl.DataFrame:
    """Return a row for each of the `texts` that contains a reply: its `index`, `customer_text` and `reply`.

    `customer_text` includes an update that follows the reply. It is null if the text is only a reply.
    """
    masked = pl.col("text").str.replace_all(_CUSTOMER_COLON, "${1}${2};${3}${4}")
    with_header = _find_offsets(texts, _SUBSTRINGS, _REPLY_START, masked)
    masked = masked.str.replace_all(_CUSTOMER_HEADING, "${1};${2}").str.replace_all(_QUOTED_MESSAGE, "${1};")
    without_header = _find_offsets(texts, _HEADERLESS_SUBSTRINGS, _HEADERLESS_REPLY_START, masked)
    matches = pl.concat([with_header, without_header]).sort("index", "offset")
    matches = matches.filter(pl.col("index").is_first_distinct())
    before, rest = _split_at(pl.col("text"), pl.col("offset"))
    matches = matches.select("index", before=before, rest=rest)
    closing = pl.col("rest").str.extract(r"""^([.!?)"…]*)""")  # of the customer's last sentence
    matches = matches.with_columns(pl.col("before") + closing, pl.col("rest").str.strip_prefix(closing))
    update_offset = _find_byte_offset(pl.col("rest"), _CUSTOMER_UPDATE)
    reply, update = _split_at(pl.col("rest"), update_offset)
    customer_text = (pl.col("before").str.strip_chars_end() + update).str.strip_chars()
    return matches.select("index", customer_text=customer_text.replace("", None), reply=reply.str.strip_chars())


def _find_offsets(texts: pl.Series, substrings: str, pattern: str, masked: pl.Expr) -> pl.DataFrame:
    """Return the `index`, `text` and byte `offset` of each of the `texts` whose `masked` form matches `pattern`.

    `substrings` is the pre-filter. `masked` must preserve the byte offsets of the column `text`.
    """
    indices = find_candidates(texts, substrings)
    candidates = pl.DataFrame({"index": indices, "text": texts.gather(indices)})
    candidates = candidates.filter(pl.col("text").str.contains(pattern))  # far faster than masking each
    matches = candidates.with_columns(offset=_find_byte_offset(masked, pattern))
    return matches.filter(pl.col("offset") < pl.col("text").str.len_bytes())


def _find_byte_offset(text: pl.Expr, pattern: str) -> pl.Expr:
    """Return the byte offset of the first match of `pattern`, or the length of `text`. `str.find` counts characters."""
    return text.str.replace(f"(?:{pattern})(?s:.*)", "").str.len_bytes()


def _split_at(text: pl.Expr, byte_offset: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    encoded = text.cast(pl.Binary)
    return encoded.bin.head(byte_offset).cast(pl.String), encoded.bin.slice(byte_offset).cast(pl.String)
