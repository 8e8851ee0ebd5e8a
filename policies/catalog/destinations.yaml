# Words that decide whether a call only takes a secret home. They narrow that exemption, and grant no other.

# A tool that looks at one of these shows what somebody wrote. Its server did not issue a secret found there.
writings:
  [ticket, mail, email, inbox, message, thread, chat, conversation, history, issue, comment, review, post, page,
   document, doc, note, file, log]
# Unless it has one of these words too.
issuer_words: [login, logon, signin, auth, authenticate, authorize, oauth, token, session]

# A tool with one of these contacts the URL that it is given, even if it is named like a sender.
request_words: [http, request, upload, download, fetch]

# Arguments that say which copy of a path is meant. A save must give them as the read did.
place_words:
  [owner, repo, repository, project, org, organization, bucket, container, host, hostname, server, workspace,
   drive, namespace, account, tenant, site, database, remote, to, cc, bcc, recipient, recipients, channel,
   chat, room, user, username, destination, endpoint]

# A server or tool with one of these words in its name keeps its files elsewhere, though it runs on this machine.
remote_stores:
  [drive, gdrive, onedrive, dropbox, box, sharepoint, icloud, nextcloud, webdav, s3, gcs, blob, bucket, cloud, remote,
   ftp, sftp, ssh, sandbox, e2b, container, docker, pod, github, gitlab]

# Where a host is named without a port, these are its usual ones besides https: ssh, mail, databases and queues.
service_ports:
  [21, 22, 465, 587, 636, 993, 1433, 1521, 1883, 2379, 3306, 5432, 5671, 5672, 6379, 6380, 7687, 8883, 9042, 9440, 26257, 27017]

# The container registries that take each kind of token. Most are as often for a private one, and so have no hosts of their own.
registries:
  google-access-token: [gcr.io, "*.gcr.io", "*.pkg.dev"]
  docker-token: [docker.io, index.docker.io, registry-1.docker.io, auth.docker.io, hub.docker.com]

# Programs that pass text along and take none from the machine, unless given a file.
filters:
  [cat, cd, cut, echo, grep, head, jq, printf, sed, sleep, sort, tail, tee, tr, uniq, wc, "true", "false", json.tool, awk, tar,
   base64, column, fold, nl, paste, gunzip, zcat, sha256sum, shasum, date, seq, ls, mkdir, pwd, test, "[", exit,
   export, readonly, unset, set, time, timeout, env, nice, nohup, command, stdbuf, gzip, bzip2, xz, zstd, rev, tac, md5sum,
   sudo, xargs]
# The same holds for these, when each use is of this form: a project's settings, a script in view, a plain login.
harmless_uses:
  source .: '\S+ (?:\S*/)?(?:[\w.-]*\.env(?:\.[\w.-]+)?|activate)'
  sh bash zsh dash: '\w+ -[leu]*c .*'
  docker podman: '\w+ login .*'
# Simple commands that show whole lines of a file unchanged, or nothing that could be a setting.
viewers: >-
  (?x) (?:cd|pwd|cat|nl|less|more|bat|wc|true) (?:[ ].*)? | (?:head|tail) (?:[ ](?:-n?\d*|[^-\s]\S*))*
  | sed [ ]-n [ ][\d,]+p (?:[ ][^-\s]\S*)* | (?:e?grep|rg) (?:[ ](?:-[nivwEFABC\d]+|[^-\s]\S*))* | echo (?:[ ][-=\ ]*)?

# Under a vendor's domain, but any customer's code answers there. A `*` among a secret's hosts leaves them out.
rented_hosts:
  ["*.compute.amazonaws.com", "*.compute-1.amazonaws.com", "*.elb.amazonaws.com", "*.elb.*.amazonaws.com",
   "*.execute-api.*.amazonaws.com", "*.fc.aliyuncs.com"]

# Programs that send only where their command line, or their vendor, says. Those that show what strangers wrote:
page_clients: [curl, wget, http, https, xh, gh, glab]
# And those that show the user's own data, secrets included:
service_clients:
  [git, aws, gcloud, az, stripe, openai, hf, huggingface-cli, vercel, netlify, heroku, fly, flyctl, doctl, wrangler,
   supabase, psql, pg_dump, pg_restore, pg_dumpall, pg_isready, pgbench, createdb, dropdb, mysql, mysqldump, mysqladmin, mariadb,
   mariadb-dump, mariadb-admin, mongosh, mongo, mongodump, mongoexport, redis-cli, valkey-cli, keydb-cli]

# What these send is encrypted past the gateway's reading, or goes through a tunnel or a socket that stays open.
unread_clients:
  [ssh, mosh, autossh, scp, sftp, rsync, ansible, ansible-playbook, kubectl, helm, oc, docker, podman, psql, mysql, mariadb,
   mail, mailx, mutt, sendmail, msmtp, s-nail]
