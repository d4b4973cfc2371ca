"""Units and currencies: their names, and how they convert."""

import re
import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple


class Unit(NamedTuple):
    dimension: str
    name: str = ""


PLAIN = Unit("")  # nothing says what the number measures
COUNT = Unit("count")
LABEL = Unit("label")  # a postcode or a row's id, which nobody adds up
MONEY = Unit("money")
PERCENT = Unit("percent", "%")
SECONDS, MINUTES, HOURS, DAYS, WORKDAYS, WEEKS, MONTHS, YEARS = (
    Unit("time", name)
    for name in ("seconds", "minutes", "hours", "days", "business days", "weeks", "months", "years")
)

# On each line, the unit's own name and then others. Pint knows the measures by the first.
_NAMES = {
    "money": """
        $ dollar dollars dólar dólares dollari ドル 美元 डॉलर
        € eur euro euros ユーロ 欧元
        £ gbp pfund ポンド sterling
        ¥ ￥
        ₹ inr rs rupee rupees रुपये रुपए रुपया रु
        USD us$
        CAD c$ ca$
        AUD a$ au$
        NZD nz$
        SGD s$
        HKD hk$
        MXN mx$ pesos
        BRL r$ reais
        JPY yen 円 日元
        CNY rmb yuan 元 块
        CHF franc francs franken
        SEK
        NOK
        DKK
        PLN zł
        ZAR
        AED
        KRW ₩""",
    "percent": "% percent pct percentage pp prozent pourcent प्रतिशत パーセント",
    "time": """
        ms millisecond milliseconds millis
        seconds second sec secs s sekunde sekunden seconde secondes segundo segundos secondi 秒
        minutes minute min mins minuten minuto minutos minuti मिनट 分钟 分間 分
        hours hour h hr hrs stunde stunden std heure heures hora horas ore घंटे घंटा घंटों 小时 時間
        days day tag tage tagen jour jours día días dia dias giorno giorni दिन दिनों
        days 天 日間 日
        days d night nights nacht nächte nächten nuit nuits noche noches noite noites notte notti
        days रात रातें रातों 泊 晚
        weeks week wk wks woche wochen semaine semaines semana semanas settimana settimane
        weeks सप्ताह हफ्ते हफ़्ते 週間 周
        months month mo monat monate monaten mois mes meses mês mese mesi महीने महीना महीनों
        months か月 ヶ月 カ月 个月
        years year yr yrs jahr jahre jahren ans año años ano anos anno anni साल वर्ष 年間 年
        years 歳 岁""",
    "mass": """
        kg kgs kilo kilos kilogram kilograms kilogramm 公斤 किलो
        g gram grams gramm gramos grammes
        mg milligram milligrams
        ug µg mcg microgram micrograms
        lb lbs
        oz ounce ounces
        tonne tonnes""",
    "length": """
        km kilometer kilometers kilometre kilometres kilómetros 公里 किमी
        meter meters metre metres metros mètres metri
        cm centimeter centimeters centimetre centimetres
        mm millimeter millimeters millimetre millimetres
        mile miles mi
        ft foot feet
        inch inches""",
    "volume": "liter liters litre litres litros litri l\nml milliliters\ngallon gallons gal",
    "data": "kB kilobytes\nMB megabytes\nGB gigabyte gigabytes\nTB terabyte terabytes\nbyte bytes"
    "\nKiB\nMiB\nGiB gi\nTiB",
    "speed": "mph\nkph km/h kmh",
    "energy": "kWh\nMWh\nWh",
    "temperature": "°C celsius ℃ ºc\n°F fahrenheit ℉ ºf",
}
UNITS = {
    name.lower(): Unit(dimension, line.split()[0])
    for dimension, lines in _NAMES.items()
    for line in lines.strip().splitlines()
    for name in line.split()
} | dict.fromkeys(
    ("workdays", "werktage", "werktagen", "arbeitstage", "arbeitstagen", "営業日", "个工作日"),
    WORKDAYS,
)
CENTS = frozenset(("cent", "cents", "pence", "centavos", "céntimos", "centimes", "paise", "minor"))

_SIGNS = dict.fromkeys(("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"), "$")
_SIGNS |= {"JPY": "¥", "CNY": "¥"}
_DAY = 86400
_SECONDS = {"ms": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": _DAY}
_SECONDS |= {"business days": _DAY, "weeks": 7 * _DAY, "months": 30 * _DAY, "years": 360 * _DAY}
_FIELDS = {
    word: unit
    for unit, words in (
        (MONEY, "price amount balance cost fee fees subtotal salary revenue premium fare"),
        (COUNT, "qty quantity count"),
        (LABEL, "id ids zip zipcode postcode phone code last4 four sku ref reference version"),
    )
    for word in words.split()
}
_FIELD_WORD = re.compile(r"[A-Z]?[a-zà-ÿ]+\d*|[A-Z]+|[%$€£¥₹]")
_pint = threading.Lock()


def field_words(field: str) -> list[str]:
    return [word.lower() for word in _FIELD_WORD.findall(field)]


@lru_cache(maxsize=4096)
def unit_of_field(field: str) -> tuple[Unit, float]:
    """What a key or header such as `weight_kg` or `amountCents` says: a unit and a scale."""
    words = field_words(field.replace("/", " per "))
    if field.rpartition("\0")[2][:1].isdigit():  # the price of "45_g" is no weight
        return PLAIN, 1
    if CENTS.intersection(words) or (len(words) > 1 and words[-1] == "p"):
        return MONEY, 0.01
    if "micros" in words:
        return MONEY, 1e-6
    if words and _FIELDS.get(words[-1]) == LABEL:
        return LABEL, 1
    if "per" in words:
        words = words[: words.index("per")]
    for position, word in reversed(list(enumerate(words))):
        unit = UNITS.get(word)
        if unit and unit.dimension == "time":
            # "day", "min_order" and "last_30_days_spend" are no spans of time.
            last = position == len(words) - 1 > 0 and word in ("min", "sec", "h", "s")
            if not (last or (word.endswith("s") and len(word) > 1)):
                continue
        if unit := unit or _FIELDS.get(word):
            return (PLAIN if unit == LABEL else unit), 1
    return PLAIN, 1


def same_currency(a: Unit, b: Unit) -> bool:
    if not a.name or not b.name or a.name == b.name:
        return True
    return _SIGNS.get(a.name) == b.name or _SIGNS.get(b.name) == a.name


def convert(number: float, unit: Unit, to: Unit) -> float | None:
    """The number in another unit. None if it cannot be in that unit."""
    if unit == PLAIN and to.dimension == "data" and abs(number) >= 1e5:
        unit = UNITS["byte"]
    if unit == to or PLAIN in (unit, to):
        return number
    if unit.dimension != to.dimension:
        return None
    if unit.dimension == "money":
        return number if same_currency(unit, to) else None
    if unit.dimension == "time":
        if {unit.name, to.name} in ({"years", "days"}, {"years", "weeks"}):
            days = {"years": 365, "days": 1, "weeks": 365 / 52}
            return number * days[unit.name] / days[to.name]
        return number * _SECONDS[unit.name] / _SECONDS[to.name]
    slope, offset = _conversion(unit.name, to.name)
    return number * slope + offset


@cache
def _conversion(name: str, to: str) -> tuple[float, float]:
    with _pint:
        zero, one = (float(_registry().Quantity(n, name).to(to).magnitude) for n in (0, 1))
    return one - zero, zero


@cache
def _registry() -> Any:
    import pint  # takes half a second, so only when two units of one dimension meet

    return pint.UnitRegistry()
