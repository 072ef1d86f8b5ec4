"""What a column's name suggests, in the commoner languages and in any spelling.

A name only says how much the values must show: see `codes`. So a language that is absent here
still gets the roles that its values prove.
"""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache


class Sign(Enum):
    """What a name says about whole numbers."""

    MEASURE = auto()  # price, minutes_on_phone, energy (kWh)
    NONE = auto()
    HINT = auto()  # Store, Sample Number, PID: a thing or a numbering, but perhaps an amount
    TELEPHONE = auto()  # phone, Mobile: if the numbers are long enough
    NUMBERED = auto()  # VendorNum, acct_no, Kundennummer: both a thing and a numbering
    KIND = auto()  # payment_type, cost_center
    CODE = auto()  # zip, store code
    ID = auto()  # customer_id


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_IDS = _set("""id uuid guid identifier identifiant identificador sku isbn ean upc gtin ssn iban
    imei cpf cnpj siret siren pesel ид 编号 編號 番号 번호""")
_CODES = _set("""code codigo codice kod kode koodi zip zipcode postcode postal plz fips
    naics postleitzahl postnummer postnr postinumero код 代码 编码 邮编 コード 코드""")
_KINDS = _set("""type typ tipo tyyppi class subclass classe clase klasse category categorie
    categoria kategorie kategoria status kostenstelle тип категория 类型 类别""")
# The last few are codes in a ledger, but measurements in a laboratory.
_NUMBERINGS = _set("""number nummer numero numer numara numarasi nomor cislo szam num nbr nro
    no nr n # key ref serial номер 号 號 cod cd cep mcc dni nif""")
_TELEPHONES = _set("phone telephone telefon telefono telefone tel mobile handy fax телефон 电话")
_THINGS = _set("""account acct article branch card client contract cust customer department dept
    device document driver emp employee flight invoice item machine member merch merchant meter
    movie object order part patient policy product record route sensor serial session shop site
    station store subject supplier terminal ticket transaction txn user vendor warehouse
    county district region zone
    artikel auftrag beleg filiale karte konto kunde kunden lieferant personal rechnung zahler
    carte commande compte compteur facture fournisseur magasin produit
    articulo cliente conta conto cuenta factura fattura fornecedor fornitore loja medidor negozio
    pedido producto produto proveedor tarjeta tienda
    asiakas factuur faktura klant klient kund leverancier musteri rekening winkel
    клиент клиента магазин магазина счет счета 客户 订单 发票 门店 顧客 店舗""")
_MEASURES = _set("""age amount amt area average avg balance cost count counts day days depth dir
    direction distance duration easting energy fee height hour hours income kg kwh lat latitude
    length lon longitude max mean median min minute minutes month northing pop population
    pressure price qty quantity rate reading revenue salary sales score seconds size speed sum
    temp temperature time total value volume wage week weight wh width x y year
    alter anzahl betrag einwohner gehalt gewicht jahr kosten menge preis stand summe umsatz wert
    annee montant poids prix quantite valeur ano cantidad importe importo monto peso precio preco
    prezzo quantidade saldo valor aantal antal bedrag belopp cena kwota prijs tutar
    год количество сумма цена 价格 金额 金額 数量 年""")
_LINKS = _set("of per on by to in at from")  # As in `lines of code` and `items per order`.
_ENDS_IN_ID = re.compile(r"(?:[aeobmpx]|ac|l|gr|br|or|qu|flu|liqu)id$")  # paid, humid, lipid

DATES = _set("""date datum data fecha tarih dato pvm datetime timestamp zeitstempel epoch when
    buchungstag дата 日期 日付 날짜""")
DURATIONS = _set("""duration elapsed runtime spent lap pace wait length hours hrs dauer laufzeit
    duree duracion duracao durata duur trwania длительность 时长 耗时""")
HOURS = _set("hours hrs stunden heures horas uren")
REMARKS = _set("""comment comments note notes remark remarks description message feedback bemerkung
    kommentar commentaire comentario observaciones opmerking комментарий 备注""")
YEARS = _set("year yr season jahr annee ano anno jaar rok год 年 年份 年度")
DATE_PARTS = _set("quarter month week day hour monat tag mois jour mes dia 月 日")
_COUNTER = re.compile(r"unnamed\W*0|unnamed_1|row|rowid|rownames|idx|index|__index_level_0__")


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """A name's words, in lower case and without accents or digits."""
    name = re.sub("№|(?<![^\\W_])[Nn][°º]", " no ", name)
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not "\u0300" <= c <= "\u036f")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", bare)
    lower = (
        unicodedata.normalize("NFC", spaced)
        .lower()
        .replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    )
    return tuple(re.findall(r"[^\W\d_]+|#", lower)) or ("",)


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether one of the name's words is in the vocabulary, or is a compound that ends in one."""
    return any(_ends_in(word, vocabulary) for word in words_of(name))


def _ends_in(word: str, vocabulary: frozenset[str]) -> bool:
    """`Rechnungsbetrag` ends in `betrag`. Short Latin endings would match by chance."""
    shortest = 5 if word.isascii() else 2 if word[-1] > "\u2e80" else 4
    return word in vocabulary or any(word[-n:] in vocabulary for n in range(shortest, len(word)))


def names_a_counter(name: str) -> bool:
    """Whether it is what programs call the numbers that they give to rows."""
    return bool(_COUNTER.fullmatch(name.lower()))


@lru_cache(4096)
def sign_of(name: str) -> Sign:
    """The last word counts most, but the first may be the head too, as in `codigo_cliente`."""
    words = _with_compound_split(words_of(name))
    first, last = words[0], words[-1]
    if _ends_in(last, _IDS) or (first == "id" and not _ends_in(last, _MEASURES)):
        return Sign.ID
    if _LINKS.intersection(words[1:-1]):
        return Sign.KIND if first in _KINDS else Sign.MEASURE
    if _ends_in(last, _CODES) or last.endswith(("zip", "code", "plz")):
        return Sign.CODE
    if _ends_in(last, _KINDS) or words[-2:] in (("cost", "center"), ("cost", "centre")):
        return Sign.KIND
    if _ends_in(last, _MEASURES) or re.search(r"\w.*[(\[].+[)\]]$", name):
        return Sign.MEASURE
    if first in _CODES | _KINDS:
        return Sign.CODE if first in _CODES else Sign.KIND
    if _TELEPHONES.intersection(words):
        return Sign.TELEPHONE
    has_thing = any(_ends_in(word, _THINGS) for word in words)
    if has_thing and len(words) > 1 and (last in _NUMBERINGS or first in _NUMBERINGS - {"serial"}):
        return Sign.NUMBERED
    if any(word in _MEASURES for word in words):
        return Sign.MEASURE
    is_numbering = last in _NUMBERINGS and words not in (("no",), ("n",), ("num",), ("number",))
    may_be_id = last.endswith("id") and (name.endswith("PID") or not _ENDS_IN_ID.search(last))
    return Sign.HINT if is_numbering or may_be_id or _ends_in(last, _THINGS) else Sign.NONE


def _with_compound_split(words: tuple[str, ...]) -> tuple[str, ...]:
    """`CARDNUM`, `userid` and `Rechnungsnummer` as two words."""
    last = words[-1]
    for cut in range(1, len(last)):
        stem, ending = last[:cut], last[cut:]
        if ending in _NUMBERINGS - {"n", "cd"} or ending == "id":
            thing = next((t for t in (stem, stem[:-1]) if _ends_in(t or " ", _THINGS)), None)
            if thing or len(ending) > 3 or ending in ("num", "nr", "nbr") or not ending.isascii():
                return (*words[:-1], thing or stem, ending)
    return words
