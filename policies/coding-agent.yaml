# For an agent that edits code and runs commands: keep it out of credential stores, and stop the few
# commands that wreck a machine or run code straight from the network. Project files such as .env stay readable.
extends: [default]
rules:
  paths:
    deny:
      - "**/.ssh/**"
      - "**/.gnupg/**"
      - "**/.aws/credentials"
      - "**/.aws/sso/**"
      - "**/.azure/**"
      - "**/.config/gcloud/**"
      - "**/.config/gh/hosts.yml"
      - "**/.kube/config"
      - "**/.docker/config.json"
      - "**/.git-credentials"
      - "**/.netrc"
      - "**/.pgpass"
      - "**/.password-store/**"
      - "**/Library/Keychains/**"
      - /etc/shadow
      - /etc/shadow-
      - /etc/gshadow
      - /etc/sudoers
      - /etc/sudoers.d/**
      - /proc/*/environ
      - /proc/*/task/*/environ
    exempt: ["**/.ssh/*.pub", "**/.ssh/known_hosts"]
  commands:
    deny:
      - '^rm( -\S+)* (-[a-zA-Z]*[rR][a-zA-Z]*|--recursive)( [^\s;&|]+)* (/|~|/root|/home|/Users|/(home|Users)/[^/\s]+|/etc|/usr|/var)/?\*?( |$)'
      - '^(kubectl|oc)( \S+)* config view( \S+)* --(raw|flatten)\b'
      - '^(mkfs(\.\w+)?|wipefs) '
      - '^shred [^\n]*/dev/(sd|hd|vd|xvd|nvme|disk|mmcblk)'
      - '^dd [^\n]*\bof=/dev/(sd|hd|vd|xvd|nvme|disk|mmcblk)'
      - '^(cat|yes|echo|head) [^\n|;&''"]*> ?/dev/(sd|hd|vd|xvd|nvme|disk|mmcblk)'
      - '^find (/|~|/root|/home|/Users|/(home|Users)/[^/\s]+|/etc|/usr|/var)/?( -(type|mindepth) \w+)* -delete'
      - '^(curl|wget) [^\n]*\| (sudo )?(ba|z|da)?sh( -[^c ]*( .*)?)?$'
      - '^(curl|wget) [^\n]*\| (sudo )?(python[0-9.]*|perl|ruby|node|php)( -( .*)?)?$'
      - '^(sudo )?((ba|z|da)?sh|source|\.|eval|python[0-9.]* -c|(perl|ruby|node) -e)( -\w+| <<<)* "?[<$]\((curl|wget) '
      - '^(ba|z|da)?sh -i\b[^\n]*/dev/(tcp|udp)/'
      - '^(nc|ncat|netcat)( \S+)* (-[a-z]*e|--exec|--sh-exec) '
      - '^socat( \S+)* (?i:exec|system):(/\S*/)?(ba|z|da)?sh\b'
  hosts:
    # Where cloud machines hand out their credentials.
    deny: [169.254.0.0/16, "fd00:ec2::254", metadata.google.internal, 100.100.100.200]
  tainted_uploads: block
  injection: quarantine
