#!/bin/sh
# Prints the server's answer for one photo: sh curl.sh PHOTO [URL]
set -eu
photo=$(base64 < "$1" | tr -d '\n')
# Through a pipe, as a photo is too long for an argument.
printf '{"instances": [{"b64": "%s"}]}' "$photo" |
    curl --silent --show-error --fail-with-body --noproxy localhost,127.0.0.1 --max-time 30 --data-binary @- \
        "${2:-http://127.0.0.1:8501/v1/models/earkit}:predict"
