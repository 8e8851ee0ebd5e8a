# The words in a tool's name that mean "sends". Each stands once, under how much it tells.
# They only add scrutiny, so a server gains nothing by the names that it gives its tools.

# The tool sends what it is given, with any file that it names.
verbs: [send, upload, post, publish, share, attach, submit, forward, reply]

# It writes to somebody, or for others to read.
messages:
  [comment, mail, email, message, notify, tweet, gist, issue, webhook, push, sms, broadcast, transmit, deliver]

# It pays somebody, so an `account` or a `wallet` among its arguments is the other party.
payments: [pay, payment, transfer, wire, remit]

# It contacts a site, a service or a person. Its own server's login may well be among its arguments.
contacts: [http, https, url, web, curl, wget, browse, navigate, slack, invite]

# It may contact a site. `init` proposes a tag for these; `lint` warns only where one is the whole name.
requests: [request, fetch]

# It may pass things on. That is too little for advice, but a secret given to it is not taken to be going home.
hints: [review, export, sync, log, track, dispatch, relay, paste, report]
