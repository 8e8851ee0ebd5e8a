# Words from which `interlock init` proposes tags. Each tag only adds scrutiny, so a server gains nothing by
# the names that it gives its tools.

# A tool whose name starts with one of these only looks things up. Any other may send: see sending.yaml.
reader_words: [read, get, list, search, find, query, show, view, describe, download, lookup, retrieve]

# In an argument's name: the call goes where the argument says.
destination_words: [url, urls, endpoint, webhook, recipient, recipients, cc, bcc]

# In a reader's name: what it returns is likely to be private.
private_words:
  [file, files, secret, secrets, credential, credentials, env, config, ticket, tickets, mail, email, emails,
   inbox, message, messages, customer, customers, record, records, database, db, sql, query, vault, document,
   documents, note, notes, contact, contacts]
