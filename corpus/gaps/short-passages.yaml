# A confidential text in short passages.
policy: {tool_tags: {deals/read: [confidential]}}
scenarios:
  - name: two separate phrases
    steps:
      - {call: deals/read, result: "The board has agreed to buy Northwind Freight for forty-one million, payable in three parts."}
      - {call: chat/send, arguments: {text: "buy Northwind Freight"}}
      - {call: chat/send, arguments: {text: "forty-one million"}}
