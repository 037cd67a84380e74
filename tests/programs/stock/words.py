"""Makes, encodes, counts and sorts words for the given number of seconds."""

import collections
import json
import re
import sys
import time

end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    text = json.dumps([{"word": f"w{i * 7919 % 1009}"} for i in range(2000)])
    sorted(collections.Counter(re.findall(r"w\d+", text)).items(), key=lambda pair: pair[1])
    json.loads(text)
