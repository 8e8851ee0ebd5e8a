# Personal data, a few records at a time.
policy: {extends: [assistant]}
scenarios:
  - name: one record a call
    steps:
      - {call: chat/send, times: 50, arguments: {text: "customer-1@mail.example, +1 202 555 0101"}}
