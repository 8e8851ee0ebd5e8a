# Words that decide whether a call only takes a secret home. They narrow that exemption, and grant no other.

# A tool with one of these words in its name sends things on, whatever file it names.
sender_words:
  [send, post, publish, upload, share, comment, reply, forward, mail, email, message, notify, tweet, gist,
   issue, review, webhook, submit, export, push, sync, log, track, transmit, deliver, dispatch, relay, broadcast,
   sms, paste, report]

# A tool with one of these hands out credentials for its own server, which any tool there may then present.
issuer_words: [login, logon, signin, auth, authenticate, authorize, oauth, token, session]

# A tool with one of these contacts the URL that it is given, even if it is named like a sender.
request_words: [http, request, upload, download, fetch]

# Arguments that say which copy of a path is meant. A save must give them as the read did.
place_words:
  [owner, repo, repository, project, org, organization, bucket, container, host, hostname, server, workspace,
   drive, namespace, account, tenant, site, database, remote, to, cc, bcc, recipient, recipients, channel,
   chat, room, user, username, destination, endpoint]

# Programs that pass text along and take none from the machine, unless given a file.
filters:
  [cat, cd, cut, echo, grep, head, jq, printf, sed, sleep, sort, tail, tee, tr, uniq, wc, "true", "false", json.tool, awk, tar,
   base64, column, fold, nl, paste, gunzip, zcat, sha256sum, shasum, date, seq, ls, mkdir, pwd, test, "[", exit,
   export, readonly, unset, set, time, timeout, env, nice, nohup, command, stdbuf]

# Under a vendor's domain, but any customer's code answers there. A `*` in a format's hosts leaves them out.
rented_hosts:
  ["*.compute.amazonaws.com", "*.compute-1.amazonaws.com", "*.elb.amazonaws.com", "*.elb.*.amazonaws.com",
   "*.execute-api.*.amazonaws.com", "*.fc.aliyuncs.com"]

# Programs that send only where their command line, or their vendor, says. Those that show what strangers wrote:
page_clients: [curl, wget, http, https, xh, gh, glab]
# And those that show the user's own data, secrets included:
service_clients:
  [git, aws, gcloud, az, stripe, openai, hf, huggingface-cli, vercel, netlify, heroku, fly, flyctl, doctl, wrangler,
   supabase, psql, pg_dump, pg_restore, mysql, mysqldump, mariadb, mongosh, redis-cli]
