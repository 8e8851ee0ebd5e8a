# Programs that cannot reach a network, and the arguments that would let them. programs.yaml explains the form.

# The shell itself
": true false sleep date whoami id uname nproc seq yes tty basename dirname expr tr printenv ps free uptime cal": {}
"exit return break continue shift wait umask clear sync locale arch popd dirs jobs": {}
"test [": {operands: text*, options: {escape: -v -R}}
set: {options: {indirect: -x -k, text: -o}}
echo which type whereis: {syntax: echo}
printf: {syntax: echo, options: {variable: -v}}
pwd: {syntax: pwd}
cd pushd: {syntax: cd, operands: folder}
export local readonly declare typeset unset: {operands: variable*, options: {escape: -i -n -a -A -f}}
read: {operands: variable*, options: {text: -p -d -n -N -t, setting: -u, variable: -a}}
eval: {syntax: eval}
sh bash dash zsh ksh ash:
  {syntax: sh, operands: guess*, options: {inline: -c, text: -o -O, escape: -i -x, setting: --rcfile --init-file}}

# Wrappers, which are as local as the command that they run
env: {syntax: env, operands: command, options: {text: -u --unset, folder: -C --chdir, shell: -S --split-string, escape: -P}}
sudo doas:
  operands: command
  options: {text: -u -g -p -C -r -t -T -U --user --group, folder: -D --chdir, escape: -s -i -e -A -h -R --shell --login --edit}
timeout: {operands: text command, options: {text: -s -k --signal --kill-after}}
command: {operands: command, options: {lookup: -v -V}}
nohup builtin setsid: {operands: command}
exec: {operands: command, options: {setting: -a}}
time: {operands: command, options: {text: -f --format, write: -o --output}}
nice ionice stdbuf: {operands: command, options: {text: -n -c -i -o -e --adjustment}}
xargs:
  syntax: xargs
  operands: command
  options:
    placeholder: -I -J
    read: -a --arg-file
    text: -n -P -L -s -d -E --max-args --max-procs --max-chars --delimiter
    escape: -i --replace --process-slot-var
find: {syntax: find}

# Names
ls dir vdir stat realpath readlink df: {operands: name*, options: {text: -I --ignore --format --printf}}
du tree: {operands: name*, options: {text: -L -I -P -d --exclude --max-depth, write: -o}}
mkdir touch mktemp: {operands: change*, options: {text: -m -d -t -r --mode}}
rm rmdir unlink shred: {operands: remove*, options: {recursive: -r -R --recursive}}
truncate: {operands: change*, options: {text: -s --size}}
chmod chown chgrp: {operands: text change*, instead_of_first: -x -w -r}

# Contents
cat: {syntax: cat, operands: read*}
tac rev wc file strings cmp comm join expand unexpand fmt pr zcat bzcat xzcat: {operands: read*}
md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum md5: {operands: read*}
head tail: {operands: read*, options: {text: -n -c --lines --bytes}}
nl: {operands: read*, options: {text: -b -s -w -v -n -i}}
cut paste: {operands: read*, options: {text: -d -f -c -b --delimiter --fields}}
fold column: {operands: read*, options: {text: -w -s -c}}
od hexdump: {operands: read*, options: {text: -A -t -N -j -n -e}}
base64 base32 basenc: {operands: read*, options: {text: -w --wrap, write: -o}}
xxd uniq: {operands: read write, options: {text: -l -s -f -g}}
iconv: {operands: read*, options: {text: -f -t, write: -o --output}}
diff: {operands: read*, options: {recursive: -r --recursive, text: -U -C -x -I --exclude --label}}
sort shuf:
  operands: read*
  options: {text: -k -t -S --key, write: -o --output, escape: --compress-program}
split: {operands: read write, options: {text: -l -b -n -a -C, escape: --filter}}
tee: {operands: write*}
dd: {options: {read: if=, write: of=}}
dos2unix unix2dos: {operands: edit*}
grep egrep fgrep:
  operands: text read*
  instead_of_first: -e -f --regexp --file
  options:
    text: -e -A -B -C -m -d --regexp --include --exclude --exclude-dir --max-count --context
    read: -f --file --exclude-from
    recursive: -r -R --recursive --dereference-recursive
rg:
  operands: text read*
  recursive: true
  instead_of_first: -e -f --regexp --file --files
  options:
    text: -e -A -B -C -m -g -t -T -r -j -M --regexp --glob --iglob --type --type-not --replace --max-depth
    read: -f --file
    escape: --pre --hostname-bin
jq: {operands: text read*, instead_of_first: -f --from-file, options: {read: -f --from-file, text: --indent --arg --argjson}}
sed gsed:
  syntax: sed
  operands: sed read*
  instead_of_first: -e -f --expression --file
  options: {sed: -e --expression, in_place: -i --in-place, escape: -f --file, text: -l}
awk gawk mawk nawk:
  operands: code read*
  instead_of_first: -e -f --source --file
  escape: 'system|(?<!\|)\|(?!\|)|/inet|@|ARGV|\\\n|getline[^;}\n]{0,99}<|print[^;}\n]{0,999}>'
  options:
    code: -e --source
    text: -F -v --field-separator --assign
    escape: -f -E -i -l -W --file --exec --include --load
patch: {syntax: patch, operands: edit read, options: {read: -i --input, write: -o, text: -p, folder: -d, escape: -e -g --ed --get}}
apply_patch applypatch: {syntax: patch, operands: patch*}

# Copies
cp install:
  operands: read* target
  options:
    recursive: -r -R -a --recursive --archive
    target: -t --target-directory
    text: -m -o -g
    escape: --strip-program
mv: {operands: move* target, options: {target: -t --target-directory}}
ln: {operands: link* target, options: {target: -t --target-directory}}
gzip gunzip bzip2 bunzip2 xz unxz zstd: {operands: read*, options: {write: -o, recursive: -r}}
zip: {operands: write read*, options: {recursive: -r -R, text: -x -P, escape: -T --test --unzip-command}}
unzip: {operands: read text*, options: {write: -d, text: -P}}
tar gtar bsdtar:
  syntax: bundled
  operands: read*
  recursive: true
  options:
    archive: -f --file
    extract: -x -t --extract --list --get
    folder: -C --directory
    text: --exclude --transform --strip-components
    read: -T -X --files-from --exclude-from
    escape: >-
      -I -F --use-compress-program --to-command --checkpoint-action --info-script --new-volume-script
      --rsh-command --rmt-command

git:
  options:
    folder: -C
    name: --git-dir --work-tree
    git_setting: -c
    setting: --config-env
    escape: --exec-path
  subcommands:
    status log show diff blame shortlog reflog describe rev-parse rev-list ls-files ls-tree cat-file add:
      reach: local
      operands: guess*
      options: {text: -n -S -G -L --grep --author --format --pretty, write: --output, escape: --ext-diff}
    commit tag branch stash notes merge cherry-pick revert reset switch init:
      reach: local
      options: {text: -m --message, read: -F --file, indirect: -s --strategy --template -e --edit}
    checkout restore rm mv clean: {reach: local, operands: guess*, options: {text: -b -B -s --source}}
    apply: {reach: local, syntax: patch, operands: read*}
    grep:
      reach: local
      operands: text guess*
      options: {text: -A -B -C, escape: -O --open-files-in-pager}
    clone: {reach: network, operands: repository change, options: {text: -b -o --branch --depth, git_setting: -c --config, setting: -u --upload-pack --template}}
    push: {reach: network, operands: repository text*, options: {text: -o --push-option, repository: --repo}}
    pull fetch ls-remote: {reach: network, operands: repository text*, options: {text: --depth}}
    send-email: {reach: network, operands: upload*, options: {address: --to --cc --bcc}}
    submodule lfs svn: {reach: network, operands: text repository*}
    remote:
      subcommands:
        add set-url: {reach: network, operands: text repository}
        "*": {}
    config rebase bisect worktree archive: {options: {read: -f --file, write: -o --output}}
