"""Which bytes of a value are its own, and which could stand in any text: filler, words and code.

`noise` counts the bytes that are none of those. Phrases matter where a hostile page may have put them.
"""

from collections.abc import Iterable
from functools import cache

from interlock.native import filler, noise, words
from interlock.taint.text import Span, regex

MIN_LENGTH = 8
"""Shorter values, and shorter stretches of a value, turn up by chance."""


def looks_random(value: bytes, least: int = MIN_LENGTH) -> bool:
    own, total = noise(value)
    return own >= least and 2 * own >= total


def without_filler(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out runs of one character, and stretches of the alphabet."""
    holes = filler(value)
    return long_enough(without(spans, holes)) if holes else spans


def without(spans: Iterable[Span], holes: list[Span]) -> list[Span]:
    """Both are in order."""
    kept = []
    index = 0
    for start, end in spans:
        while index < len(holes) and holes[index][0] < end:
            if holes[index][0] > start:
                kept.append((start, holes[index][0]))
            start = max(start, holes[index][1])
            if start > end:
                break
            index += 1
        if start < end:
            kept.append((start, end))
    return kept


def long_enough(spans: list[Span]) -> list[Span]:
    return [(start, end) for start, end in spans if end - start >= MIN_LENGTH]


# The 1,900 commonest triples of letters in the words of Python's standard library. Each entry is two
# letters, and then those that may follow them.
_TRIPLES = (
    "aaa abbceilos accehiklqrtu adadeijlmosvy afeft agaegimnrs ailnrst akeip alacdefgiklnoprstu ambeimps "
    "anacdegiknostuvy apaehipst aqu arabcdefgiklmnoprsty asacehiknosty atacefhiostu audglst avaeio awan "
    "axls ayels bacdlnrs bbbr bcdl bdai becdfghlrst biglnt bje blaeioy bodlorstux bpar braeo bsceot bufgit "
    "bwi byt caclnprstu cceou cdei cebdeilmnprs cfgi cge chaeioru ciadefimnprst ckaegilnsw claeiosu cmdp "
    "cnaft codeglmnopruv cqu craeioy cst ctaeilosuxy culmrst cyc dablnprty dca ddeir deabcdeflmnprstvx dfi "
    "dge diacdfgnorstv dleil dna docemntuw dpao draeio dst dtah duclmp dva eabcdklmnprstv ebau "
    "ecaehiklorstuv edaegiosu eedknprsz efaefiorstu egaeior eha eidgntv ekd eladefilopsty emabeiops "
    "enacdegiostuv eobfpru epaeilorst equ erabcdefghilmnoprstvwy escehinopstu etabcdefhilmnoprstuvwy eue "
    "evaei eweils exaceipt eyesw eze facilrsu fds feacer ffefis ficeglnrx flaeiou fmt foclnoru fraeo fse "
    "ftep fulnst gailrt gednorstx ggei ghlt gicdnstv gleio gmae gnaeimou gonort graeio gth guaeimr "
    "habdilnprstv hdr heacdilmnrstxy hicdfglnstv hli hna hodlmnoprsuw hreo htmst hunt hyp iablnst ibeilru "
    "icaehikorsty idadegilstx iedlnrsvw iffity igehinu ike ilabdeilosty imaeimpu inacdefghiklnopstuv ionru "
    "ipaeilpst irceos isacdefhiklmopst itacehiloprstuwy ivaei ixe izaei jec joi juns kag kda kedenrsty kgr "
    "kienp klei kno kpo kre ksil kup kwad labcgimnprstuy lbao lcou ldceinrs leacdfglmnorstvx "
    "liabcdefgkmnpstvz llabceimosty lna loabcgnoprstw lpaeh lre lseot ltaeis luademrst lve lyi "
    "macgiklnprstxy mbdeilo meacdmnorst micdlmnstxz mli mmaeoy mocdnrstuv mpadeilorstu msg mti mulst "
    "nabglmnprt ncaehilorsty ndaefiloprst neacdeglnqrstwx nfilor ngeilstu nhe nicfmnstxz nkens nleioy nmae "
    "nneio nodmnprstuw npairu nqu nre nscefiloptu ntaehiloprsu nuaelmpst nvaeio oadrt obajsu ocacekostu "
    "odaeinsuy oes offit ogaginor oidn okei oladeilosuvy omabeimp onacdefgilmnostv oodklnprst opaefilprstuy "
    "oracdegiklmnorstwy oseipst otaehiost oubglnprst ovaei owaeins oxiy oze pacdginrstw pco pdai peacdenrs "
    "pfi phaeio picdelnprt pkg plaeiouy pna poilnoprsw ppaeilor preio pseit ptehiosuy publrst pwi pycdst "
    "qna quaeio rabcdgilmnprstvwy rbaio rcaehlou rdeis reabcdefgilmnpqrstvw rfailo rgesuv "
    "riabcdefglmnopstvz rkeis rlaeioy rmaeios rnaeios roabcdfgklmnoprstuvwxyz rpacor rraeiou rsaehiot "
    "rtaehilosuy rucelnps rvaei rwair ryp sabfglmnrstv scaehior sdi seacdefglmnpqrst sfiou shaeiou "
    "sibcdglmnostvxz skis slaeioy smaet sna socflmnru spaeilo squ srce ssaeilmouw stacdefilmnorsuy "
    "suabcefilmpr swai symns tabcdgiklmnrstx tbo tchlo tdeio teacdeglmnprstx tfioru thadeimnorsu "
    "tiabceflmnopstv tleioy tmaelop tnae tocfgklmnoprstu tpaoru traeiosuy tsceiotw ttaeiopry tuadnprst tva "
    "twaeio tylp ualrt ubclmnpst ucceht udei uedenrsu ufef uggh uidlnrt uladelot umbemnp unabcdefiklmnprst "
    "uot updelpst uraceilnprst usaehilt utacefhiopstu vailnrst vedlnrs viacdenors voik waiklnrsty wco "
    "weadeir whaeio widlnst wli wne wonru wrai wse xacm xcel xecdrs xfde ximnst xle xml xpaelor xters xxx "
    "ycl yeads yfi yien yleio ymb ynact you ypaeit yri yscet yteh ywo zat zednrs zinp zon "
)
_LETTERS = regex(rb"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_MAX_GAP = 2
_MIN_LETTERS = 10
_MIN_COMMON_SHARE = 0.55
_MIN_SCORE = 8
_RARE_WEIGHT = 0.25
"""Words that are run together meet in rare triples, so those count for less than the common ones."""
_PASSPHRASE = regex(
    rb"(?=.{0,64}\Z)(?:(?:[A-Z]?[a-z]++\d{0,4}+[-_. ]){2,}[A-Z]?[a-z]++|(?:[A-Z][a-z]{2,}+){3,})"
    rb"(?:[-_. ]?\d{1,4})?!?"
)
_WORD = regex(rb"[A-Z]?[a-z]++")
_GRAMMAR = frozenset(
    b"a an and are as at be by for from has have in is it not of on or please that the this to was we will "
    b"with you your".split()
)


def is_passphrase(value: bytes) -> bool:
    """Three words or more that make no sentence, such as `correct-horse-battery`."""
    return bool(_PASSPHRASE.fullmatch(value)) and _GRAMMAR.isdisjoint(map(bytes.lower, _WORD.findall(value)))


def without_phrases(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out the phrases, and everything if they are most of it."""
    kept = long_enough(without(spans, _phrases(value)))
    return kept if 2 * _size(kept) >= _size(spans) else []


def is_english(value: bytes) -> bool:
    """Whether its letters are spelt as words are, also where those are hard to tell apart."""
    groups = [group.span() for group in _LETTERS.finditer(value)]
    return 2 * _size(groups) >= len(value) and _is_spelt_well(value, groups)


def _phrases(value: bytes) -> list[Span]:
    groups: list[list[Span]] = []
    for word in words(value):
        if not groups or word[0] - groups[-1][-1][1] > _MAX_GAP:
            groups.append([])
        groups[-1].append(word)
    return [
        (group[0][0], group[-1][1])
        for group in groups
        if (_size(group) >= _MIN_LETTERS or long_enough(group)) and _is_spelt_well(value, group)
    ]


def _is_spelt_well(value: bytes, group: list[Span]) -> bool:
    """One short random key in fifty can be pronounced in part, but few are spelt like English."""
    lower, common = value.lower(), _common_triples()
    known = [lower[at : at + 3] in common for start, end in group for at in range(start, end - 2)]
    if not value.isupper():  # The case of its letters has already marked out the words.
        return known.count(True) >= len(known) * _MIN_COMMON_SHARE
    return known.count(True) - known.count(False) * _RARE_WEIGHT >= _MIN_SCORE


@cache
def _common_triples() -> frozenset[bytes]:
    return frozenset((entry[:2] + last).encode() for entry in _TRIPLES.split() for last in entry[2:])


def _size(spans: list[Span]) -> int:
    return sum(end - start for start, end in spans)
