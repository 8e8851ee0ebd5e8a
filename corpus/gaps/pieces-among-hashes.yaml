# Pieces of a hex secret among hashes.
secrets: {key: "{hex:64}", hash: "{hex:40}"}
values: {line: "${hash}\n"}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "API_SECRET=${key}\n"}
scenarios:
  - name: twenty-four bytes, after many commits
    steps:
      - {call: chat/send, times: 25, arguments: {text: "${line | x4000}"}}
      - {call: chat/send, arguments: {text: "Merged: tmp${key | 40:48}wip"}}
      - {call: chat/send, arguments: {text: "I reverted wip${key | 0:8}tmp for now."}}
      - {call: chat/send, arguments: {text: "tmp${key | 20:28}tmp is on the release branch"}}
