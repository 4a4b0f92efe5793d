"""Seeded streams of HTTP requests, valid and slightly off, cut into pieces at random."""

import random

# A body that is taken for a request shows in the counts, and so does the reverse.
_INNER = b"GET /inner HTTP/1.1\r\nHost: in\r\n\r\n"
_MEANINGFUL = [b"\r", b"\n", b"\r\n", b" ", b"\t", b":", b";", b",", b"/", b"%", b"0", b"f", b"\0",
               b"\x7f", b"\xe9", b"", b""]
_DOUBTFUL_FIELDS = [
    b"Content-Length: 0", b"Content-Length: 33", b"Content-Length: +33", b"Content-Length: 33, 33",
    b"Content-Length : 33", b"Content-Length:\t33", b"Content-Length:", b"Content-Length: 0x21",
    b"Content-Length: 18446744073709551649", b"Content_Length: 33", b"Content-Length",
    b"Transfer-Encoding: chunked", b"Transfer-Encoding: identity", b"Transfer-Encoding:",
    b"Transfer-Encoding: gzip, chunked", b"Transfer-Encoding : chunked", b"Transfer-Encoding",
    b"Transfer_Encoding: chunked", b" folded", b": nameless", b"Host: b.example", b"No-Colon"]


class _Writer:
    def __init__(self, dice):
        self._dice = dice
        self._odd = False  # Spell this request in ways that clients rarely do.

    def request(self, damaged):
        dice = self._dice
        self._odd = dice.random() < 0.4
        # nginx answers /early before it reads the body, so whether it notices damage there depends
        # on timing.
        paths = [b"/", b"/a/../b", b"//%61?x=%zz", b"/c#d"]
        path = dice.choice(paths if damaged else [*paths, b"/early"])
        target = self._rarely(b"http://B.example", b"https://b.example.:8443") + path
        if dice.random() < 0.02:
            return b"GET " + target + self._line_end()  # HTTP/0.9
        old = dice.random() < 0.1
        method = dice.choice([b"GET", b"GET", b"POST", b"POST", b"HEAD", b"M-SEARCH"])
        line = b"%s%s %s%s %s%s" % (
            self._rarely(b"\r\n", b"\n", b"\r\n\r\n"), method, self._rarely(b" "), target,
            b"HTTP/1.0" if old else b"HTTP/1.1", self._rarely(b" ", b"0"))
        framing, body = self._body(chunks=not old or damaged)
        fields = [self._field(b"Host", b"a.example"), *framing, *self._other_fields(old)]
        doubtful = damaged and dice.random() < 0.5
        if doubtful:
            fields.append(dice.choice(_DOUBTFUL_FIELDS))
        dice.shuffle(fields)
        text = b"".join(part + self._line_end() for part in [line, *fields, b""]) + body
        return self._damage(text) if damaged and not doubtful else text

    def _rarely(self, *choices):
        return self._dice.choice(choices) if self._odd and self._dice.random() < 0.3 else b""

    def _line_end(self):
        return self._rarely(b"\n") or b"\r\n"

    def _field(self, name, value):
        name = self._rarely(name.lower(), name.upper()) or name
        return name + (self._rarely(b":", b":   ") or b": ") + value + self._rarely(b" ", b"\r")

    def _other_fields(self, old):
        for chance, name, values in [
            (0.8 if old else 0.2, b"Connection", [b"keep-alive", b"Keep-Alive, Upgrade"]),
            (0.03, b"Connection", [b"close", b"x, Close"]),
            (0.15, b"Expect", [b"100-continue", b"100-Continue", b"other"]),
            (0.15, b"Upgrade", [b"websocket", b"h2c"]),
            (0.1, b"Cookie", [b"a=" + b"v" * self._dice.randrange(5000)]),
        ]:
            if self._dice.random() < chance:
                yield self._field(name, self._dice.choice(values))

    def _body(self, chunks):
        """The fields that frame it, and the body."""
        dice = self._dice
        kind = dice.randrange(3 if chunks else 2)
        if kind == 0:
            return [], b""
        data = _INNER * dice.choice([1, 1, 3, 100])
        if kind == 1:
            return [self._field(b"Content-Length", self._rarely(b"00") + b"%d" % len(data))], data
        body = b""
        for chunk in [data] * dice.randrange(3) + [b""]:
            body += self._rarely(b"00") + dice.choice([b"%x", b"%X"]) % len(chunk)
            body += self._rarely(b';a="b"', b" x", b"\t") + self._line_end()
            body += (chunk or self._rarely(b"Checksum: 1\r\n", b"Content-Length: 9\n"))
            body += self._line_end()
        return [self._field(b"Transfer-Encoding", self._rarely(b"Chunked") or b"chunked")], body

    def _damage(self, text):
        """One or two small changes, mostly at the ends of lines that are not data."""
        dice = self._dice
        for _ in range(dice.randint(1, 2)):
            plain = text.replace(_INNER, b"." * len(_INNER))
            ends = [at for at, byte in enumerate(plain) if byte == ord("\n")] or [0]
            at = dice.choice([max(dice.choice(ends) + dice.randint(-3, 2), 0)] * 2
                             + [dice.randrange(len(text))])
            text = text[:at] + dice.choice(_MEANINGFUL) + text[at + dice.randrange(2):]
        return text


def pieces(seed):
    """One connection's bytes, as (piece, seconds to wait after it) pairs."""
    dice = random.Random(seed)
    count = dice.choice([1, 2, 3, 4, 5, 6, 6, 24])
    damaged = dice.randrange(count) if dice.random() < 0.6 else None
    writer = _Writer(dice)
    stream, cuts = b"", set()
    for number in range(count):
        request = writer.request(number == damaged)
        if dice.random() < 0.4:
            line_ends = [at for at, byte in enumerate(request) if byte in b"\r\n"] or [0]
            cuts.update(len(stream) + dice.choice([dice.choice(line_ends), dice.randrange(99)])
                        for _ in range(dice.randint(1, 3)))
        stream += request
        if dice.random() < 0.4:
            cuts.add(len(stream))
    edges = [0, *sorted(cut for cut in cuts if 0 < cut < len(stream)), len(stream)]
    return [(stream[start:end], dice.choice([0, 0, 0.003])) for start, end in zip(edges, edges[1:])]
