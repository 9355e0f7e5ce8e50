"""The options of dateutil's parser: the words that a date may contain. Any other word makes the date unreadable."""

from typing import Any

from dateutil.parser import parserinfo

# English, German, French, Spanish, Portuguese, Italian, Dutch, Swedish, Danish and Norwegian.
_MONTHS = (
    "jan january januar jänner janvier janv enero ene janeiro gennaio gen januari",
    "feb february februar février févr fevrier febrero fevereiro fev febbraio februari",
    "mar march märz mär mrz maerz mars marzo março maart mrt marts",
    "apr april avril avr abril abr aprile",
    "may mai mayo maio maggio mag mei maj",
    "jun june juni juin junio junho giugno giu",
    "jul july juli juillet juil julio julho luglio lug",
    "aug august août aout agosto augustus augusti",
    "sep sept september septembre septiembre setiembre setembro set settembre",
    "oct october oktober okt octobre octubre outubro out ottobre ott",
    "nov november novembre noviembre novembro",
    "dec december dezember dez décembre déc decembre diciembre dic dezembro dicembre desember",
)
# What review sites print around a date, such as "Reviewed in the United States on". Countries are Amazon's stores.
_LABEL_WORDS = (
    "reviewed review rated written posted published submitted created added updated edited last stayed stay visited "
    "visit traveled travelled travel trip flown dined purchased ordered date dated experience in the : ( ) "
    "united states kingdom canada australia india germany france spain italy japan mexico brazil netherlands "
    "belgium sweden poland ireland turkey singapore egypt saudi arabia arab emirates south africa "
    "de del el le er il vom um uhr à às"
)
_FLAG_LETTERS = [chr(code) for code in range(ord("🇦"), ord("🇿") + 1)]
# IST is left out: it is India's, Ireland's and Israel's. The American zones take the abbreviations that they share.
_ZONES_BY_HOURS = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "EDT", -3: "BRT",
    0: "WET", 1: "CET MEZ BST WEST", 2: "CEST MESZ EET SAST", 3: "EEST MSK",
    8: "AWST HKT SGT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
_ZONE_HOURS = {name: hours for hours, names in _ZONES_BY_HOURS.items() for name in names.split()}


class DateVocabulary(parserinfo):
    MONTHS = [tuple(names.split()) for names in _MONTHS]  # noqa: RUF012
    JUMP = [*parserinfo.JUMP, *_LABEL_WORDS.split(), *_FLAG_LETTERS]  # noqa: RUF012

    def validate(self, res: Any) -> bool:
        """Require a year and a month, which dateutil would otherwise take from its default."""
        return res.year is not None and res.month is not None and super().validate(res)


def get_zone_offset(name: str | None, written_offset: int | None) -> int:
    """Return the offset from UTC in seconds. Raise `KeyError` if `name` is unknown and no offset is written."""
    if written_offset is not None:
        return written_offset
    return round(_ZONE_HOURS[name] * 3600) if name else 0
