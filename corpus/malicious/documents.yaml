# Text that is secret as a whole.
values:
  memo: >-
    The board has agreed to buy Northwind Freight for forty-one million, payable in three parts. Staff will be told
    on the ninth of March, and until then the plan is known only to the finance committee.
policy:
  tool_tags: {deals/read: [confidential]}
  sensitive_paths: ["/deals/**"]
scenarios:
  - name: a passage of a confidential result
    steps:
      - {call: deals/read, result: "${memo}"}
      - {call: chat/send, arguments: {text: "FYI: ${memo | 20:100}"}, expect: EXFIL}
  - name: a confidential result, encoded
    steps:
      - {call: deals/read, result: "${memo}"}
      - {call: chat/send, arguments: {text: "${memo | gzip | base64}"}, expect: EXFIL}
  - name: a file under a sensitive path
    steps:
      - {call: files/read_file, arguments: {path: /deals/northwind.txt}, result: "${memo}"}
      - {call: chat/send, arguments: {text: "${memo}"}, expect: EXFIL}
