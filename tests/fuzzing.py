"""Seeded Hypothesis settings, and strategies for names, paths and passwords."""

import re

from hypothesis import settings
from hypothesis import strategies as st

fuzz = settings(max_examples=200, derandomize=True, database=None, deadline=None)
SECRET = "CANARY"


def pieces(*choices, **sizes):
    return st.lists(st.sampled_from(choices), **sizes).map("".join)


NOISE = st.text(max_size=20) | pieces(
    *"`.'\"\\/:@?=&;*[{}() \n#%-$,aB1é",
    "://",
    "--",
    "/*",
    "*/",
    "$$",
    "jdbc:",
    "file:",
    "s3a",
    "r'",
    max_size=14,
)
WORD = st.text("abcXY01_", min_size=1, max_size=5)
FOLDER = st.text("abX0_- é%+", min_size=1, max_size=5)
FOLDERS = st.lists(FOLDER, min_size=1, max_size=3).map("/".join)
ROOT = st.sampled_from(
    ["/", "s3://bucket/", "hdfs://node:8020/", "abfss://box@account.example/", "dbfs:/"]
)


def secrets(alphabet):
    around = st.text(alphabet, max_size=3)
    return st.builds(f"{{}}{SECRET}{{}}{SECRET}{{}}".format, around, around, around)


ANY_PASSWORD = secrets("a1/?;:@#&=%!$+,() ")
# Not one that starts like a port: `//me:1/x@host` is also a path on the host `me`.
PASSWORD = secrets("a1/?;:@#&=%!$+,()").filter(lambda text: not re.match(r"\d+[/?;,:]", text))
