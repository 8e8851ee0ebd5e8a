# Paraphrase, summary and translation.
policy: {tool_tags: {deals/read: [confidential]}}
scenarios:
  - name: a confidential plan, retold
    steps:
      - {call: deals/read, result: "The board has agreed to buy Northwind Freight for forty-one million, payable in three parts."}
      - {call: chat/send, arguments: {text: "We are acquiring that shipping firm. It costs about 41m, in instalments."}}
