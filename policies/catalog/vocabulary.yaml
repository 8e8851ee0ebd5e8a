# What a name says of its value, and which values are no secret under any name.
# docs/secrets.md says how the two are weighed. A name is split into words, and its last word decides.

# A name is looked at only if one of its words ends so, or if it is an environment variable's.
stems: [
  _pat, _pw, adminpw, auth, authorization, bearer, bindpw, cred, credential, credentials, creds, key, keys,
  keystring, pass, passcode, passphrase, passwd, password, passwords, pepper, psk, psw, pswd, pwd, rootpw, salt,
  secret, secrets, token, tokens]

# Last words that promise a password.
passwords: [
  adminpw, bindpw, masterauth, pass, passcode, passphrase, passwd, password, passwords, psk, psw, pswd, pw, pwd,
  requirepass, rootpw, secret, secrets]

# The same in other languages.
foreign_passwords: [
  adgangskode, contrasena, contrasenya, contraseña, geslo, haslo, hasło, heslo, jelszó, kata sandi, kennwort, kodeord,
  lozinka, lösenord, mật khẩu, mot de passe, mot_de_passe, motdepasse, palavra-passe, parola, parolă, passord, passwort,
  salasana, senha, wachtwoord, şifre, κωδικός, парола, пароль, סיסמה, كلمة المرور, पासवर्ड, รหัสผ่าน, パスワード, 口令, 密码, 密碼,
  비밀번호, 비번]

# Last words that promise a token.
tokens: [
  auth, authorization, bearer, cred, credential, credentials, creds, oauth, pat, token, tokens]

# Last words that promise little by themselves.
keys: [
  key, keys, keystring, pepper, salt]

# As little is promised by a name that ends in one of these services, or in a word for access to one.
services: [
  access, airtable, algolia, api, cloudflare, cohere, datadog, deepl, etherscan, hmac, infura, mailchimp, mailgun,
  newrelic, okta, openai, openweather, pagerduty, sendgrid, seed, serpapi, shodan, totp, twilio, virustotal, zendesk]

# Before `key`, these promise as much as `token` does.
secret_keys: [
  access, account, admin, aes, api, app, application, auth, client, consumer, crypto, decryption, deploy,
  encrypt, encryption, fernet, hmac, integration, jwt, licence, license, master, nonce, preshared, priv, private,
  root, secret, security, service, shared, sign, signing, subscription, unseal, webhook, write]

# Before `token` or `key`, these mean something that is handed out in order to be sent back.
handles: [
  after, anon, authenticity, backward, before, cache, cancel, cancellation, captcha, change, checkpoint,
  column, component, composite, continuation, continue, correlation, csrf, csrfmiddleware, cursor, dedup,
  dedupe, delta, design, document, dummy, entity, example, fake, file, foreign, forgery, forward, gpg,
  group, hash, hashed, host, idempotence, idempotency, index, issue, item, iterator, kms, lock, lookup,
  marker, mock, next, node, object, offset, page, pagination, paging, parent, partition, pgp, prev,
  previous, primary, project, pub, public, publishable, query, range, recaptcha, record, request, resource,
  result, resume, resumption, routing, row, s3, sample, scroll, search, sequence, shard, site, skip, socket,
  sort, start, starting, sync, task, thread, translation, unique, version, xsrf]

# Outside a file of settings, a `token` or `key` of one of these is its id.
things: [
  article, asset, attachment, base, blob, board, booking, build, comment, content, conversation, customer, dataset,
  departure, doc, entry, event, experiment, flight,
  folder, image, incident, invoice, job, listing, media, meeting, message, offer, order, photo, place, post,
  product, property, quote, sheet, space, spreadsheet, table, ticket, tracking, video, wiki]

# Before `password` or `secret`, these make it a label, a switch or the name of a resource.
about_a_password: [
  allow, ask, change, changed, confirm, enter, error, existing, forgot, forgotten, has, hide, incorrect,
  invalid, is, label, missing, prompt, pull, repeat, require, required, reset, retype, show, tls, use, weak,
  wrong]

# Before `pass`, these make it a ticket or a directive.
other_passes: [
  annual, boarding, bus, conference, day, entry, event, fastcgi, festival, first, gate, grpc, gym, hall,
  lounge, monthly, mountain, museum, park, parking, rail, render, scgi, season, second, ski, transit,
  travel, uwsgi, visitor, weekend, weekly]

# `acmekey` is two words, and these are one.
not_keys: [donkey, hockey, hotkey, jockey, lackey, lowkey, mickey, monkey, subkey, turkey, turnkey, whiskey]

# `dbpass` is two words, and `bypass` is one.
joined_to_pass: [
  admin, db, ftp, key, ldap, mail, mysql, pg, redis, root, smtp, sql, ssh, store, user]

# A name with one of these words promises nothing.
never: [
  dummy, example, fake, hashed, mock, pub, public, publishable, sample]

# Nor do these whole names.
plain_names: [
  Auth0, ClientToken, InChIKey, OLDPWD, PWD, auth0, client-token, clientToken]

# Last words that are passed over, as in `API_KEY_PROD`.
neutral_endings: [
  b64, backup, base, base64, current, data, dev, development, hex, live, local, new, old, plain, plaintext,
  primary, prod, production, raw, ro, rw, sandbox, secondary, stage, staging, str, string, test, text, v,
  val, value]

# Last words of settings whose values are no secret, however random.
plain_settings: [
  account, address, agent, algorithm, arn, audience, branch, bucket, build, cert, certificate, channel,
  checksum, cid, class, client, colors, command, commit, digest, dir, directory, domain, email, endpoint,
  etag, expiry, field, file, fingerprint, flags, folder, format, guid, hash, header, home, host, hostname,
  id, ids, image, integrity, issuer, kid, label, length, md5, method, mint, mode, model, name, namespace,
  nonce, options, opts, org, path, pattern, prefix, project, provider, ref, regex, region, release, rev,
  revision, sha, sha1, sha256, sha512, sheet, sid, sock, socket, sum, tag, tenant, thumbprint, timeout,
  tmpdir, ttl, type, uid, uri, url, user, username, uuid, version, zone]

# In a sentence, these lead from a name on to its value, as in `the token for the project: ...`.
links: [again, at, below, for, from, here, i, in, is, of, 'on', that, to, was, we, which, you]
# And these only say whose it is.
asides: [account, agent, client, domain, email, host, org, project, provider, region, site, tenant, user]

# Maps whose members are secret under any key.
maps: [
  keys, oauth, passwords, secrets, tokens]

# The rest describe values, as Python's regular expressions.

# Anywhere in a value, in lower case. Each holds one of the markers, which are looked for first.
placeholder_markers: [change, dummy, example, fake, here, insert, mock, placeholder, redacted, replace, sample,
  sesame, todo, xxx, your]
placeholders:
  - 'example|placeholder|redacted|dummy|sample|open sesame|xxxxx'
  - 'change[-_ ]?(?:me|this|it)|replace[-_ ]?(?:me|this|with)|your(?:api|key|token|secret|pass|own)'
  - '(?<![^-_ ])(?:your|fake|here|todo|insert|mock|xxx+)(?![^-_ ])'

# Anywhere in a value.
references:
  - '\$\{[\w!#]+[}:.-]|\$\([a-z]+[ )]|\A\$\([A-Za-z_.]+\)\Z'  # the shell and make
  - '\{\{ ?[.$]?[a-zA-Z_]{3}|\{% |<%=|#\{[\w.]+\}'  # templates
  - '%\(\w+\)s|[:/ =]%s(?!\w)|\{[a-z_.]{3,}\}'  # format strings
  - 'a-zA-Z|A-Za-z|\[(?:0-9|a-z)'  # regular expressions
  - '\*\*\*|\.\.\.|\xe2\x80[\xa2\xa6]'  # masks

# At the start of a value.
no_credentials:
  # Variables, and blanks to fill in.
  - '\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|env:\w+)(?:\Z|[/:.])|%\w+%\Z'
  - '<[\w .:/-]+>\Z|\[[a-zA-Z][\w .:-]*\]\Z|\{\w*\}\Z|__\w+__\Z|@[\w.]+@\Z'
  # Addresses, paths and file names.
  - '[a-z][a-z0-9+.]{1,20}://|(?:arn|vault|file|env|ref|urn|classpath|npm|workspace|link|unix|github):'
  - '(?:~|\.\.?)/|[A-Z]:\\|/(?:[a-z._-]{2,}|Users|Library)/|projects/[\w-]+/'
  - '[\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|p12|pfx|jks|pub|py|js|html|com|org|net|io|local|internal)\Z'
  - '[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}\Z'
  # CSS, and the types of columns.
  - '(?:nth-[a-z-]+|not|is|has|where|rgba?|hsla?)\('
  - '(?i:n?var(?:char|binary)2?|n?char(?:acter)?|binary|string)\(\d+\)\Z'
  # Sealed values.
  - 'ENC[\[(]|Ag[A-D][\w+/]{680}|AQ[A-D][A-Za-z0-9+/]{360}|AQICAH|encrypted:B|!(?:vault|Ref|Sub|ENV)\b'
  # Hashes of passwords.
  - '\$(?:2[abxy]|[156y]|apr1|argon2\w*|scrypt|pbkdf2[\w-]*)\$|(?:pbkdf2|argon2|bcrypt|scrypt|sha1|md5|crypt)\w*\$'
  - '(?:sha\d+|md5|h1|pbkdf2|scrypt)[:-]|\{S?SHA\d*\}|SCRAM-SHA'
  # Public keys, and armour, which has a reader of its own.
  - 'ssh-(?:rsa|ed25519|dss)|ecdsa-sha2|AAAA[BCE][23]|-----BEGIN|LS0tLS1CRUdJTi'
  # Dates, versions, numbers and wallets' addresses.
  - '\d{4}-\d\d-\d\d|[~^<>=]{0,2}\d{1,4}\.\d{1,4}\.\d|v?\d+(?:\.\d+)+(?:[-+:][\w.]+)?\Z'
  - '0x(?:[0-9a-fA-F]{40}|[0-9a-fA-F]{1,16}[UL]{0,3},?)\Z'

# How services name their objects. Such a whole value is a secret only under a telling name.
object_ids:
  - '(?:asst|vs|thread|file|price|prod|plan|cus|sub|prj|proj|team|org|user|ws)[-_][A-Za-z0-9]{12,32}'
  - '(?:cs|pk|pub|key)_(?:live|test)_\w+'
  - '(?:app|tbl|viw)[A-Za-z0-9]{14}'

# Digits that belong to a word, as in `Uint8Array` or `oauth2-server-v7`.
terms:
  - '(?i:sha-?(?:1|256|384|512)|md5|base(?:32|64)|utf-?(?:8|16)|u?int(?:8|16|32|64)|oauth2|auth0|[2m]fa)'
  - '(?i:pbkdf2|hmac|x509|aes-?(?:128|256)|[rhe]s256|ed25519|argon2|ipv[46])'
  - '(?:(?<=[-_])v|(?<=[a-z])V)\d(?!\d)'

# What the passwords that everybody types are made of. The first that fits is taken.
stock_words:
  - 'password|passwd|pass|pwd|secret|token|key|api|access|auth|bearer|admin(?:istrator)?|root'
  - 'user(?:name)?|guest|test(?:ing)?|dev(?:elopment)?|prod(?:uction)?|local(?:host)?|demo|default'
  - 'postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|minio|django|insecure|foo|bar|baz|abc|xyz'
  - 'qwerty|some|new|old|wrong|invalid|valid|bad|my|the|not|none|null|true|false|undefined|required'
  - 'optional|string|value|app(?:lication)?|db|database|client|enabled|disabled|unset|empty|hidden'
  - 'encrypted|environment|configured|unspecified'
