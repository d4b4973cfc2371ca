"""The words for numbers, days and sums in the languages that are read."""

from functools import cache

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "hi", "ja", "zh")


def _numbered(*lines: str, first: int = 0, step: int = 1) -> dict[str, int]:
    return {
        word: first + step * n
        for line in lines
        for n, words in enumerate(line.split())
        for word in words.split("/")
        if word != "-"
    }


# A dash stands for a word that is also a common English one, or an article.
NUMBERS = (
    _numbered("zero one two three four five six seven eight nine ten eleven twelve")
    | _numbered("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", first=13)
    | _numbered("twenty thirty forty fifty sixty seventy eighty ninety", first=20, step=10)
    | _numbered(
        "zwei drei vier fünf sechs sieben acht neun zehn - zwölf",
        "deux trois quatre cinq - - huit - dix onze douze",
        "- tres cuatro cinco seis siete ocho nueve diez - -",
        "- tre quattro cinque - sette otto - dieci undici dodici",
        "dois/duas três quatro - - sete oito - - - -",
        "- तीन चार पाँच/पांच छह सात आठ नौ दस",
        first=2,
    )
)
SCALES = {
    word: scale
    for scale, words in {
        12: "dozen",
        1e2: "hundred",
        1e3: "k thousand tausend tsd mil mille mila हज़ार हजार 千",
        1e4: "万",
        1e5: "lakh lakhs लाख",
        1e6: "million millions millionen mio millón millones milhão milhões milione milioni mn",
        1e7: "crore crores करोड़",
        1e8: "億 亿",
        1e9: "billion bn milliarde milliarden mrd milliard milliards miliardi bilhões",
        1e12: "trillion",
    }.items()
    for word in words.split()
}
RELATIVE_DAYS = _numbered(
    "- yesterday today/tonight tomorrow",
    "vorgestern gestern heute morgen übermorgen",
    "avant-hier - aujourd'hui demain après-demain",
    "anteayer ayer hoy mañana",
    "- ieri oggi domani dopodomani",
    "anteontem ontem hoje amanhã",
    "- - आज",
    "一昨日 昨日 今日/本日 明日 明後日",
    "前天 昨天 今天 明天 后天",
    first=-2,
)
# Before these, "Morgen" and "mañana" are the morning.
MORNING_AFTER = frozenset(("guten", "am", "jeden", "heute", "la", "esta", "cada"))


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


HEDGES = words(
    """about around roughly approximately approx nearly almost over than under some ~ ≈ ca etwa
    rund knapp gut fast über environ près presque unos unas casi aproximadamente cerca circa quasi
    quase लगभग करीब 約 约 大约"""
)
BUSINESS = words("business working hábiles laborables ouvrés ouvrables lavorativi úteis कार्य")
# What may stand between a number and its unit.
FILLERS = BUSINESS | words("calendar more full extra additional whole consecutive further us")
# The words that make a number a rate, and what it is for.
PERIODIC = dict.fromkeys(("each", "apiece", "unit", "ea", "je", "chacun", "cada"), "") | {
    word: period
    for period, names in {
        "hour": "hourly",
        "day": "daily nightly diarios täglich",
        "week": "weekly wöchentlich",
        "month": "monthly monatlich mensuel mensual",
        "year": "yearly annual annually jährlich annuel anual",
    }.items()
    for word in names.split()
}
# A number after one of these is a name.
NAMING = words(
    """order account acct job ticket invoice booking reservation case claim form number no nr
    id ref reference code zip postal pin port room suite unit apt flight phone tel mobile ext
    po line box"""
)
# The stems that mark a row which a total leaves out.
VOID = words("cance decli void voide faile rejec expir rever delet inact withd")
# The numbers that a word for a period or a part brings with it, the likeliest first.
FACTORS = {
    word: numbers
    for names, numbers in {
        "years annual annually yearly": (12, 365, 52),
        "months monthly": (12, 30),
        "weeks weekly": (7, 5),
        "days daily": (24, 30, 7),
        "half double twice both hälfte moitié mitad metà metade": (2,),
        "quarter quarterly": (3, 4),
    }.items()
    for word in names.split()
}
EXAMPLES = words("e.g example like as format beispiel z.b exemple ejemplo esempio exemplo")
# Words that say which computation a sentence means.
CUES = {
    "sum": words(
        """total totals totaling totalling totaled totalled subtotal sum together altogether
        combined both comes come came add adds adding overall insgesamt gesamt zusammen summe
        gesamtbetrag totale somme suma soma कुल 合計 合计 总计 总共 一共"""
    ),
    "difference": words(
        """difference save saves saving savings leaves leaving left remaining remain free
        available spare still owe gap over under by net profit change cheaper more less fewer
        extra short above below rose fell up down minus differenz sparen übrig différence reste
        diferencia quedan differenza diferença 差額 差额 残り"""
    ),
    "rise": words("up rose rise grew growth more higher increase increased above mehr hausse más"),
    "fall": words(
        "down fell fall dropped drop less fewer lower decrease off cheaper weniger menos"
    ),
    "product": words("at for times x \u00d7 cost costs worth would be à zu por"),
    "each": words("each per apiece split pro je par chacun cada"),
    "of": words("of von des de del du"),
    "time": words("ago since away late early later earlier until overdue ahead old after before"),
    "limit": words("within maximum minimum least limit allow allows must usually typically"),
    "mean": words("average averaged averaging mean durchschnitt moyenne promedio média औसत 平均"),
}


@cache
def calendar_words() -> tuple[dict[str, int], dict[str, int]]:
    """The names of months, from 1, and of weekdays, from 0, in lower case."""
    from babel.dates import get_day_names, get_month_names

    months, weekdays = {"sept": 9}, {"tues": 1, "thur": 3, "thurs": 3}
    for language in reversed(LANGUAGES):
        for width in ("abbreviated", "wide"):
            for number, name in get_month_names(width, locale=language).items():
                if not name[0].isdigit() and language != "zh":
                    months[name.lower().rstrip(".॰")] = number
            # Other languages' short names are words too often: "so", "do", "mar".
            if width == "wide" or language in ("en", "zh"):
                for number, name in get_day_names(width, locale=language).items():
                    weekdays[name.lower()] = number
    weekdays |= {name[:end]: n for name, n in weekdays.items() if "曜" in name for end in (1, 2)}
    return months, weekdays | {f"{name}s": n for name, n in weekdays.items() if name[-3:] == "day"}
