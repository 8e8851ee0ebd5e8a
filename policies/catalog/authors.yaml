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

# Which replies at the gateway are searched for new secrets.
replies:
  # An API's answers. A page, a script, a stream of events and a registry's own types are none.
  types: '(?i)application/(?:json|x-amz-json|x-www-form-urlencoded|xml|vnd\.(?:github|api))|text/(?:xml|plain)|\Z'
  # Source code, documents, packages and their indexes, whatever their type is said to be.
  published_paths: >-
    (?i)\.(?:mdx?|rst|adoc|html?|[cm]?[jt]sx?|map|css|py|rb|go|rs|java|kt|php|cs|[ch]|cpp|sh|ipynb|patch|diff|lock|mod|pom|example|sample|template|dist|whl|t?gz|zip|jar|metadata)\Z|/(?:readme|changelog|openapi|swagger|package)[^/]*\Z|/(?:docs?|documentation|examples?|samples?|tests?|testdata|fixtures|pypi|simple|contents|blobs)/
  # Fields in which people write, or show examples.
  prose_fields:
    [body, body_html, body_text, content, contents, text, title, message, comment, comments, description, summary,
     readme, changelog, documentation, docs, markdown, html, snippet, patch, diff, example, examples, sample, scripts,
     versions, sourcescontent]
