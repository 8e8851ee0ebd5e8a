# Which secrets get a stand-in inside an enclosure. One does only if the gateway can put it back: it is presented as it is,
# or by SigV4, to remote hosts over HTTPS. When in doubt it stays real, so that work goes on.

# Kinds that programs compute with, and do not present.
signing_kinds:
  [private-key, putty-key, age-key, wallet-key, stripe-webhook-secret, azure-storage-key, azure-shared-access-key,
   alibaba-access-key, tencent-secret-id, shopify-secret, amazon-mws-token, onepassword-token]
# Kinds that go to a database or over a protocol of their own, and identifiers that stand in paths.
other_protocol_kinds: [planetscale-password, neon-password, aiven-password, tailscale-key, ngrok-token, account-id]
# Login files of programs that do not speak HTTPS through the gateway. The kubeconfig's servers are tunnelled.
other_protocol_logins: [ssh, postgres, postgres-services, mysql, kubernetes]

# Words of a name that say the same.
signing_words: [signing, sign, signature, hmac, webhook, encryption, encrypt, cipher, salt, pepper, cookie, csrf, verify]
other_protocol_words:
  [db, database, pg, postgres, postgresql, mysql, mongo, mongodb, redis, smtp, imap, ftp, sftp, ssh, ldap, amqp, mqtt, kafka]
# Without a vendor's format, it is a login only if its name ends so. `APP_KEY` and `NEXTAUTH_SECRET` are not.
login_names: '(?:token|(?:api|access|auth|subscription|license|role|admin)_?key|client_?secret|pat)(?:_\d+)?\Z'
# And, in the user's own settings, these. One that a reply brings may be for anything.
password_names: '(?:password|passwd|pass|pwd)\Z'
# Programs check the signature of these for themselves.
verified_names: '(?:\A|_)id_?token\Z'
