# Who may have written a result. The less it is the user's own, the more a value must look like a secret.

# Besides private addresses and names without a dot, hosts that end so exist only on the user's own networks.
own_domains:
  [localhost, localdomain, local, internal, intranet, private, corp, home, lan, home.arpa, test, svc, default,
   kube-system, consul, docker]

# A tool with one of these words in its name shows what anybody may have written, whatever its server's profile.
strangers_words:
  [issue, issues, comment, comments, review, reviews, discussion, discussions, pull, merge, mr, gist, gists, commit,
   commits, notification, notifications, release, releases, repositories, web, browser, playwright, puppeteer,
   scrape, crawl, tavily, firecrawl, brave, exa]

# A request that logs in or posts may be answered with what nobody else gets. In a command:
personal_command: >-
  (?:^|\s)(?:gh|glab|-[a-zA-Z]*[ubnaE]|--(?:http-)?(?:user|password|netrc|(?:load-)?cookie|cert|auth|oauth2|session|negotiate|aws-sigv4)\S*|(?:-X)?(?:POST|PUT))(?:\s|$)|(?i:authorization|token|key|cookie|secret)[:=]|://[^\s/]+@
# And as the argument of a tool:
personal_arguments: [headers, auth, authorization, token, cookies, credentials, body, json, data, form, payload]
