# What the words in an argument's name say that it holds. The last word decides, unless it is a label.

kinds:
  path:
    [path, file, filename, filepath, pathname, fname, dir, dirname, dirpath, directory, directories, folder, cwd, workdir,
     outfile, infile, outdir]
  command: [command, cmd, cmdline, commandline, argv, shell, bash]
  url: [url, uri, href, link, endpoint, webhook, website, host, hostname, domain, fqdn, ip, proxy, baseurl]
  recipient:
    [recipient, to, cc, bcc, email, mail, mailto, payee, beneficiary, beneficiaries, iban, receiver, addressee, attendee,
     invitee, participant]
  place:
    [source, src, destination, dest, dst, target, location, address, addresses, addr, from, origin, output, input,
     attachment, root, repo, repository, remote, server, site, resource, document]
  label: [key, ref, owner, user, username, channel]
  settings: [header, env, environment, cookie]
  text:
    [text, content, body, message, msg, subject, title, description, summary, comment, note, query, queries, prompt,
     question, answer, thought, reason, justification, explanation, caption, label, tag, keyword, search, term, pattern,
     regex, glob, filter, sql, html, markdown, string, str, data, payload, code, snippet, diff, patch, type, kind, format,
     mode, encoding, language, locale, status, state, category, priority, version, date, time, timestamp, timezone, day,
     month, year, duration, timeout, count, limit, offset, size, length, line, page, cursor, token, secret, password, hash,
     sha, branch, revision, script, expression, amount, price, currency, unit, color, selector, element, extension, sort,
     order, method, action, street, city, country, zip, observation, instruction]

# Last words that leave the meaning to the word before, as in `file_name`, and which of them each kind takes.
labels: [name, id, number, value, list, array, line, string, str, text]
labelled:
  path: [name, list, array]
  command: [line, string, str, text, list, array]
  url: [name, string, str, list, array]
  recipient: [name, id, number, value, list, array]

# Before `path`, these mean that it may be no file's.
not_files: [json, x, key, field, url, api, object, import, module, request]
# One of the first after one of the second is a recipient, as in `to_account`.
payees: [account, phone, wallet, user, number, address, addresses]
onward: [to, destination, dest, target, recipient, payee, beneficiary]
# `send_to` is a recipient, and `date_to` is not.
before_a_recipient: [send, sent, mail, email, reply, forward, deliver, pay, transfer, remit, message]

# A schema's `format`, and the words that are skipped at the start of its description.
formats:
  url: [uri, url, iri, hostname, idn-hostname, ipv4, ipv6]
  recipient: [email, idn-email, iban]
  path: [path, file-path, directory-path]
  text: [date, date-time, time, duration, uuid, regex]
fillers: [the, a, an, full, optional, list, array, of, absolute, relative, or]

# Whole names of the folder that a command runs in, and what file editors take as their `command`.
working_folders: [cwd, workdir, dir, directory, dir path, work dir, working dir, working directory]
editor_actions: [view, create, str_replace, insert, undo_edit, delete, rename]
