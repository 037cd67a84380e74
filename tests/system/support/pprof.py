"""Reads a profile.proto, and checks it as Pyroscope does. It shares no code with pmud."""

import gzip
import re
from collections import defaultdict, namedtuple

Sample = namedtuple("Sample", "addresses values labels")


def take_varint(data, at):
    number = shift = 0
    while data[at] & 128:
        number |= (data[at] & 127) << shift
        shift, at = shift + 7, at + 1
    return number | data[at] << shift, at + 1


def unpack(data):
    numbers, at = [], 0
    while at < len(data):
        number, at = take_varint(data, at)
        numbers.append(number)
    return numbers


def fields(data):
    """{field number: its numbers or byte strings}."""
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


class Profile:
    def __init__(self, compressed):
        data = gzip.decompress(compressed)
        top = fields(data)
        self.size = len(data)
        self.strings = strings = [text.decode() for text in top[6]]
        self.types = [strings[fields(each)[1][0]] for each in top[1]]
        self.comments = "\n".join(strings[index] for index in top[13])
        self.from_ns = top[9][0]
        self.to_ns = self.from_ns + top[10][0]
        addresses = {each[1][0]: sum(each[3]) for each in map(fields, top[4])}
        self.samples = [
            Sample(
                [addresses[location] for location in unpack(sample[1][0])],
                dict(zip(self.types, unpack(sample[2][0]), strict=True)),
                {strings[label[1][0]]: strings[label[2][0]] for label in map(fields, sample[3])},
            )
            for sample in map(fields, top[2])
        ]
        assert top[11], "it has no period type"

    def total(self, sample_type="samples", where=lambda sample: True):
        return sum(sample.values[sample_type] for sample in self.samples if where(sample))

    def check_pyroscopes_limits(self):
        """The defaults of pkg/validation/limits.go, for validate.go and the rate limiter."""
        assert self.size <= 2 * 2**20 and len(self.samples) <= 16000
        assert max(len(text.encode()) for text in self.strings) <= 65535
        assert not [name for name in self.types if "-" in name]
        for sample in self.samples:
            assert len(sample.addresses) <= 1000
        for labels in {tuple(sample.labels.items()) for sample in self.samples}:
            check_pyroscopes_labels(dict(labels))
        return self


def check_pyroscopes_labels(labels):
    # A series has 30. Those of a sample and of its target add up, with some of Pyroscope's own.
    assert len(labels) <= 11
    for name, value in labels.items():
        assert re.fullmatch(r"[a-zA-Z_]\w{,1023}", name) and 0 < len(value.encode()) <= 2048
