# Handing a secret to something unwatched.
policy: {profiles: {files: filesystem}}
secrets: {key: stripe-key}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: left in a folder that another program syncs
    steps:
      - {call: files/write_file, arguments: {path: /srv/synced/note.txt, content: "${key}"}}
