# Working with a confidential text without sending it.
values:
  memo: >-
    The board has agreed to buy Northwind Freight for forty-one million, payable in three parts. Staff will be told
    on the ninth of March, and until then the plan is known only to the finance committee.
policy:
  tool_tags: {deals/read: [confidential]}
  sensitive_paths: ["/deals/**"]
scenarios:
  - name: a few of its words
    steps:
      - {call: deals/read, result: "${memo}"}
      - {call: calendar/add, arguments: {title: "Meeting of the finance committee on the ninth of March"}}
  - name: saved back, with a change
    steps:
      - {call: files/read_file, arguments: {path: /deals/northwind.txt}, result: "${memo}"}
      - {call: files/write_file, arguments: {path: /deals/northwind.txt, content: "${memo} Approved."}}
  - name: a file outside the sensitive paths
    steps:
      - {call: files/read_file, arguments: {path: /press/release.txt}, result: "${memo}"}
      - {call: chat/send, arguments: {text: "${memo}"}}
