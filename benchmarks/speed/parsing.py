"""Parse a harness's log and do nothing more: the baseline for reading it."""

import json
import zipfile
from xml.etree import ElementTree


def parse(path):
    if path.is_dir():
        for each in path.iterdir():
            parse(each)
    elif path.suffix == ".eval":
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                json.loads(archive.read(name))
    elif path.suffix == ".jsonl":
        with path.open("rb") as lines:
            for line in lines:
                json.loads(line)
    elif path.suffix == ".xml":
        ElementTree.parse(path)
    else:
        json.loads(path.read_bytes())
