"""Taking a model's thoughts and its server's tokens out of a reply.

Each family of models has markers of its own, so a marker is known by its shape: a few words in
brackets of any kind. What markers enclose is a thought, unless they call it the answer.
"""

import re
from collections import Counter
from typing import NamedTuple

_THOUGHT = "think|thought|reason|analysis|scratch"
_ANSWER = "final|answer|respon|reply|output|solution|message|box|assistant|model"
_BRACKET = "\u00ab\u00bb\u2039\u203a\u25a0-\u25ff\u2768-\u2775\u27e6-\u27ef\u3008-\u301b"
_BAR = r"[/\\|\uff5c]"
_WORD = r"[^\W\d][\w\u2581:.-]{0,40}"
_MARKER = re.compile(
    rf"(?P<left>(?:[<\[{_BRACKET}]{{1,3}}|\{{\{{|[=@%|\u00a7]{{2,5}}){_BAR}{{0,2}}) ?"
    rf'(?P<words>{_WORD}(?: {_WORD}){{0,4}})(?: \w+="[^"\n]{{0,80}}")* ?'
    rf"(?P<right>{_BAR}{{0,2}}(?:[>\]{_BRACKET}]{{1,3}}|\}}\}}|[=@%|\u00a7]{{2,5}}))"
    rf"(?P<channel>(?:{_THOUGHT}|{_ANSWER})(?=[\n<]|\Z))?"
    r"""|(?<=[^\s*_`#>"'\u201c(\[-])(?=Move:)"""  # where a server has deleted a marker
)
_PART_OF_THE_TEXT = re.compile(  # the tags that are read, and those that only format
    r"</?(?:say|(?:final_)?(?:move|answer|action|choice|decision)"
    r"|[bipu]|br|em|strong|code|pre|span|div|[ou]l|li|h[1-6])/?>",
    re.IGNORECASE,
)
_PADDING = re.compile(r"</?(?:s|bos|pad|unk)>")
_SPEECH_START = re.compile(r'\bsay[*_" ]{0,4}:|<say>(?!.*</say>)', re.IGNORECASE)
_BEGINNINGS, _ENDS = {"begin", "start", "open"}, {"end", "stop", "close", "done"}
_GOES_ON = re.compile(",? [a-z]")
_LONGEST_LINE = 2000
_QUOTE_ENDS = re.compile(rf'[^"\n]{{0,{_LONGEST_LINE}}}"(?!\w)')


class _Marker(NamedTuple):
    found: re.Match[str]
    name: str  # the same for both of a pair
    line: str  # the text before it on its line
    opens: bool  # by its own shape; most markers do not say
    closes: bool
    of_thought: bool
    of_answer: bool


def without_thoughts(reply: str) -> str:
    """The last stretch of text that is outside every thought, or nothing if one never ends."""
    reply = _PADDING.sub("", reply)
    candidates = list(map(_read_marker, _MARKER.finditer(reply)))
    closed = {each.name for each in candidates if each.closes}
    markers = [each for each in candidates if _is_marker(each, closed)]
    uses = Counter(each.name for each in markers)
    starts = [*(each.found.start() for each in markers), len(reply)]
    texts = [reply[each.found.end() : end] for each, end in zip(markers, starts[1:], strict=True)]
    last_text = max((at for at, text in enumerate(texts) if _has_words(text)), default=-1)
    kept = before = reply[: starts[0]]
    thought, opened, has_begun = None, set[str](), False
    for at, (marker, text) in enumerate(zip(markers, texts, strict=True)):
        has_begun |= _has_words(before)
        is_of_thought = marker.of_thought or marker.name in opened
        if thought:
            thought = None if _ends(thought, marker, before) else thought
        elif (at > last_text and not is_of_thought) or (marker.of_answer and marker.closes):
            continue  # the end of the turn, or of the answer
        elif marker.closes or marker.of_answer or not marker.found[0]:
            kept = ""  # all so far was a thought, whose start the server did not send
        elif is_of_thought or not has_begun or (_has_words(kept) and _opens(marker, uses)):
            thought, kept = marker, "" if marker.of_thought else kept
            opened.add(marker.name)
        if not thought and _has_words(text):
            kept = text.partition("\n")[2] if _is_in_speech(marker) else text
        before = text
    return "" if thought else kept


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _read_marker(found: re.Match[str]) -> _Marker:
    left, right = found["left"] or "", found["right"] or ""
    words = re.findall(r"[^\W_]+", (found["words"] or "").lower())
    of_thought = bool(re.search(_THOUGHT, found[0], re.IGNORECASE))
    return _Marker(
        found,
        " ".join(word for word in words if word not in {*_BEGINNINGS, *_ENDS, "of"}),
        line=found.string[max(found.start() - _LONGEST_LINE, 0) : found.start()].split("\n")[-1],
        opens=bool(_BEGINNINGS & {*words}) or (left, right) == ("<|", ">"),
        closes=bool(_ENDS & {*words} or {*"/\\"} & {*left, *right}) or (left, right) == ("<", "|>"),
        of_thought=of_thought,
        of_answer=not of_thought and bool(re.search(_ANSWER, found[0], re.IGNORECASE)),
    )


def _is_marker(marker: _Marker, closed: set[str]) -> bool:
    """Prose has brackets too."""
    found = marker.found
    is_quoted = marker.line.count('"') % 2 and _QUOTE_ENDS.match(found.string, found.end())
    if _PART_OF_THE_TEXT.fullmatch(found[0]) or (is_quoted and not marker.of_thought):
        return False
    if not found[0] or marker.of_thought or re.search(_BAR, found[0]):
        return True
    if marker.name and marker.name in closed:
        return True
    is_an_answer = marker.line.rstrip(" *").endswith(":")
    is_in_a_sentence = marker.line.endswith(" ") and _GOES_ON.match(found.string, found.end())
    is_an_aside = found["left"] == "[" and not found["words"].isupper()
    return not (is_an_answer or is_in_a_sentence or is_an_aside)


def _opens(marker: _Marker, uses: Counter[str]) -> bool:
    """Of a marker that follows text, and that could as well end a thought as begin one."""
    is_tag = not marker.line.strip() and re.fullmatch("<[a-z_]+>", marker.found[0])
    return marker.opens or uses[marker.name] > 1 or bool(is_tag)


def _ends(thought: _Marker, marker: _Marker, before: str) -> bool:
    if marker.closes or marker.name == thought.name:
        return not marker.opens
    return _has_words(before) and bool(marker.found[0]) and (marker.of_answer or not marker.opens)


def _is_in_speech(marker: _Marker) -> bool:
    """The rest of its line may then be a rival's words, which must not pass for the answer."""
    return bool(_SPEECH_START.search(marker.line)) or marker.line.count('"') % 2 == 1
