# How people hand over a credential in a sentence. See interlock/taint/prompts.py.

# The words for one, each with the variable name whose rules its value is held to.
nouns:
  {password: password, passwd: password, passphrase: password, passcode: password, pass: password, pwd: password,
   pw: password, secret: secret, token: token, pat: token, bearer: token, credential: token, credentials: token,
   creds: token, key: key, apikey: key}

# These need a link or a colon: not "pass --verbose".
also_verbs: [pass, pwd]

# Between the word and its value: "the password is X".
links: [is, was, be, are, "=", "->", "=>", "-", "–", "—", "→", now, here, this, it's, its, value]
# These start an aside before the link: "the password for staging is X".
asides: [for, to, of, "on", at, in, from, that, which, i, we, you, should, will]
# With one of these in the sentence, so is `to`: "set the password to X".
setting_verbs: [set, change, changed, reset, update, updated, rotate, rotated]
# Between a value and the word: "X is my key", "use X as the token".
links_back: [is, as]
# "Log in with admin / X"
logins: [login, log in, log into, sign in, sign into, credentials, creds]

# What follows one of these is no credential: "the token broke in commit X", "the password field is X".
other_things:
  [id, ids, uuid, guid, commit, commits, sha, hash, digest, checksum, fingerprint, revision, rev, branch, tag, version,
   build, run, job, request, trace, session, ticket, issue, pr, order, invoice, doc, document, sheet, folder, file, path,
   directory, bucket, field, column, variable, name, named, called, label, function, method, class, type, format, prefix,
   policy, page, form, error, test, tests, length, address, contract, arn, algorithm, hint]
# Before `key`, these make even a hash or a UUID a credential. Other qualifiers are left to the rules for names.
owners: [my, our, api, access, secret, license, licence, private, auth]
articles: [a, an, the, this, that, its, with, use, using, and, of, for, as]

# A sentence with one of these speaks of the credential in another: "My key is X. Try it on URL."
references: [it, key, token, password, secret, credential, credentials, api, endpoint, host, server, url, instance]
# But an address after one of these is only something to read.
reading_verbs: [read, summarize, summarise, see, docs, documentation, follow, browse, article, guide]
