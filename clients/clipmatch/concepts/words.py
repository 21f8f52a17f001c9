"""How text becomes terms, alike in the index and in a query. Stored libraries depend on it."""

import html
import re
import unicodedata

SOURCES = ("object", "shot", "tag", "said", "note", "written")
SEEN = "seen"  # a description, which no index of terms can answer, and which a term without a source never is
WORDED = ("said", "note", "written")  # indexed word by word; the others' concepts are matched whole
OPERATORS = ("and", "or", "not", "adj", "near", "within")

# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words, so each character is one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # \w would break their words at each vowel sign
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
# Latin and Greek accents, Hebrew and Arabic vowel points, and characters without width.
_IGNORED = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u200b-\u200f\u202a-\u202e\ufeff]")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>\n]*>|\{\\[^{}]*\}|&#\d{8,};?")  # no character has so long a number
_LINE_BREAK = re.compile(r"<br\s*/?>|\\[Nnh]|</?v(?:[ .][^<>\n]*)?>", re.IGNORECASE)  # or a change of speaker
_RUBY_TEXT = re.compile(r"<r[tp]\b[^<>\n]*>[^<\n]*")  # a reading, printed above its word


def folded(text: str) -> str:
    """Without case, accents or extra spaces."""
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("\u2019", "'")
    return " ".join(unicodedata.normalize("NFC", bare).split())


def words(text: str) -> list[str]:
    return _WORD.findall(folded(text))


def spoken_words(subtitle: str) -> list[str]:
    return words(without_markup(subtitle))


def without_markup(subtitle: str) -> str:
    return html.unescape(_MARKUP.sub("", _LINE_BREAK.sub(" ", _RUBY_TEXT.sub("", subtitle))))


def quoted(name: str) -> str:
    """A concept's name as it is written in an expression."""
    is_plain = re.fullmatch(r"[\w'+#=.][\w'+#=.-]*", name) and name not in OPERATORS
    return name if is_plain else '"' + name.replace('"', '""') + '"'
