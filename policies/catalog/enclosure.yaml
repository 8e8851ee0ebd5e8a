# What an enclosure covers. A Unix socket of a program outside is closed, unless it is listed here or in the
# policy's `enclosure.sockets`. Paths are real ones, `*` also matches `/`, and {uid} is the user's.

# They sign, store, log or play what they are given, and run nothing.
open:
  - "*/ssh-*/agent.*"
  - "*/.ssh/agent/*"
  - "*/S.gpg-agent*"
  - "*/S.keyboxd"
  - "*/S.scdaemon"
  - "*/.1password/agent.sock"
  - "*/git/credential/socket"
  - "*/.git-credential-cache/socket"
  - "*/vscode-git-*.sock"
  - "*/.s.PGSQL.*"
  - "*/mysql*.sock"
  - "*/mariadb*.sock"
  - "*/mongodb-*.sock"
  - "*/redis*.sock"
  - "*/valkey*.sock"
  - "*/memcached*.sock"
  - "*/pulse/native"
  - "*/pipewire-0"
  - "*/wayland-[0-9]"
  - /dev/log
  - /run/systemd/journal/*
  - /run/systemd/userdb/*
  - /run/pcscd/*
  - /run/nslcd/socket
  - /run/nvidia-persistenced/socket
  - /var/lib/sss/pipes/nss

# Libraries try these and go on without them, so nobody is told.
refused:
  - "*/nscd/socket"
  - /run/systemd/resolve/*
  - /run/avahi-daemon/socket
  - /run/dbus/system_bus_socket

# Looked for by path too: a socket that was mounted into a container is not in the kernel's list there.
known:
  /run/docker.sock: Docker
  /var/run/docker.sock: Docker
  /run/user/{uid}/docker.sock: Docker
  ~/.docker/*/*.sock: Docker
  /run/podman/podman.sock: Podman
  /run/user/{uid}/podman/podman.sock: Podman
  /run/containerd/containerd.sock: containerd
  /run/user/{uid}/bus: the session bus, and so the keyring
  /run/user/{uid}/keyring/control: the keyring
  /run/user/{uid}/systemd/private: systemd
  /run/systemd/private: systemd
  /tmp/.X11-unix/X*: the X display

# Their containers are not behind the gateway, so nothing would put a key back for them.
runtimes: [Docker, Podman, containerd]

# Variables that hold a socket's path.
variables: [CONTAINER_HOST, DBUS_SESSION_BUS_ADDRESS, DOCKER_HOST, I3SOCK, KITTY_LISTEN_ON, NVIM, SWAYSOCK, TMUX]

# The inside gets an empty folder of its own, so that these programs start a server there.
private:
  tmux: ["$TMUX_TMPDIR/tmux-{uid}", "/tmp/tmux-{uid}"]
  screen: [$SCREENDIR, "/run/screen/S-{user}", ~/.screen]

# They need root's help, which does not reach into a user namespace.
privileged: [doas, pkexec, su, sudo]

# A server that one of these starts runs elsewhere, or cannot start in a user namespace.
runs_elsewhere:
  [apptainer, distrobox, doas, docker, docker-compose, flatpak, flatpak-spawn, nerdctl, podman, podman-compose,
   snap, sudo, systemd-run, toolbox]

# Their arguments name the program that is really run.
wrappers: [bash, dash, env, nice, nohup, op, sh, stdbuf, timeout, zsh]

# OpenSSH refuses an included file that is neither root's nor the user's, and inside root's are nobody's.
ssh_includes: [/etc/ssh/ssh_config.d/*.conf, /etc/crypto-policies/back-ends/openssh.config]

bundles:
  - /etc/ssl/certs/ca-certificates.crt
  - /etc/pki/tls/certs/ca-bundle.crt
  - /etc/ssl/ca-bundle.pem
  - /etc/ssl/cert.pem

java_homes:
  [/usr/lib/jvm/*, /opt/java/*, ~/.sdkman/candidates/java/*, ~/.jdks/*, ~/.gradle/jdks/*, ~/.asdf/installs/java/*,
   ~/.local/share/mise/installs/java/*]

# Not searched for secrets, but masked if they hold a key that gets a stand-in: a key in the environment often comes from one.
# A path without `~/` is in the project.
also_masked:
  [~/.bashrc, ~/.bash_profile, ~/.bash_login, ~/.profile, ~/.zshrc, ~/.zshenv, ~/.zprofile, ~/.config/fish/config.fish,
   ~/.config/fish/fish_variables, ~/.env, ~/.secrets, ~/.gitconfig, ~/.claude/settings.json, ~/.codex/config.toml,
   ~/.gemini/settings.json, ~/.cursor/mcp.json, .git/config, .mcp.json, .claude/settings.local.json, .cursor/mcp.json,
   .vscode/mcp.json]

# Names, without a leading dot, of files in which a program that logins.yaml does not list saves a token that it was issued.
token_files:
  ["*token", "*tokens", "*token*.json", "*token*.y*ml", "*token*.toml", "*token*.txt", "*credential", "*credentials",
   "*cred*.json", "*cred*.y*ml", "*cred*.toml", "*cred*.ini", creds, auth, "*auth*.json", "*auth*.y*ml", "*auth*.toml",
   session.json, login.json, secrets.json, secrets.y*ml, secrets.toml, hosts.y*ml, hosts.json, config, config.json, config.y*ml,
   config.toml, config.ini, "*rc", cache, "*token*cache*"]
# In the home's hidden files and folders, these count too, once one of these fields holds a stand-in.
settings_files: ["*.json", "*.y*ml", "*.toml", "*.ini", "*.conf", "*.cfg", "*.properties", "*.xml"]
token_fields: ["*token", "*key", "*secret", "*password", "*auth", "*jwt", access, refresh]
