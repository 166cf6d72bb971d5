"""Finds ears over REST, with the standard library alone: python rest_client.py URL PHOTO..."""

import base64
import json
import sys
import urllib.request
from pathlib import Path

url, *photos = sys.argv[1:]
instances = [{"b64": base64.b64encode(Path(photo).read_bytes()).decode()} for photo in photos]
body = json.dumps({"signature_name": "serving_default", "instances": instances}).encode()
# Straight to the server, whatever http_proxy says.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
with opener.open(f"{url}:predict", body, timeout=30) as response:
    predictions = json.load(response)["predictions"]

for photo, found in zip(photos, predictions, strict=True):
    print(json.dumps({"image": photo, "error": found["error"], "boxes": found["ear_boxes"][: found["num_ears"]]}))
