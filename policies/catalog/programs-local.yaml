# Programs that cannot reach a network, with the options that are known to keep it so. Any other option makes a
# command opaque. Where GNU, BSD and busybox disagree on whether an option takes a value, and the program can
# start another, the option is left out. programs.yaml explains the form.

# The shell itself
": true false exit return break continue shift": {builtin: true, syntax: plain}
echo: {builtin: true, syntax: echo}
printf:
  {builtin: true, ordered: true, syntax: printf, operands: format text*, options: {variable: -v}, values: {format: '(?!.*%[-+#. \dhjlLtz]*n).*'}}
"test [":
  builtin: true
  syntax: test
  flags: -aot
  options:
    string: -b -c -d -e -f -g -h -k -n -p -r -s -u -w -x -z -G -L -N -O -S -eq -ne -lt -le -gt -ge -nt -ot -ef
    escape: -v -R
set:
  builtin: true
  syntax: set
  flags: -aefnuvCEPT
  options: {indirect: -x, text: -o, escape: -k -H}
  values: {-o: '|allexport|errexit|errtrace|noclobber|noglob|nounset|pipefail|verbose'}
wait: {builtin: true, flags: -fn, options: {variable: -p}}
umask popd dirs type: {builtin: true, flags: -acflnptvPS0123456789}
pwd: {builtin: true, syntax: pwd, flags: -LP}
cd pushd: {builtin: true, syntax: cd, operands: folder, flags: -LPen}
export: &declare {builtin: true, syntax: export, operands: variable*, flags: -p, options: {escape: -i -n -a -A -f}}
local readonly declare typeset: {<<: *declare, syntax: declare, flags: -gprx}
unset: {builtin: true, syntax: unset, operands: variable*, flags: -v}
read: {builtin: true, ordered: true, operands: variable*, flags: -rs, options: {text: -p -d -n -N -t, setting: -u, variable: -a, escape: -a}}
eval: {builtin: true, syntax: eval}
sh bash dash zsh ksh ash:
  syntax: sh
  ordered: true
  operands: guess*
  flags: -eflnsuv --login --noprofile --norc
  options: {inline: -c, text: -o -O, escape: -i -x, setting: --rcfile --init-file}
  values: {-o: 'errexit|nounset|pipefail', -O: 'dotglob|globstar|nullglob'}
  settings: "*/.profile */.bash* */.z*"

# Wrappers, which are as local as the command that they run
command: {builtin: true, operands: command, flags: -p, options: {lookup: -v -V}}
builtin: {builtin: true, operands: command}
exec: {builtin: true, operands: command, flags: -c, options: {setting: -a}}
jobs: {builtin: true, operands: command, flags: -lnprsx}
env:
  syntax: env
  operands: command
  flags: -0iv --null --ignore-environment
  options: {text: -u --unset, folder: -C --chdir, shell: -S --split-string, setting: -P -a --argv0, escape: -S --split-string}
sudo doas:
  operands: command
  flags: -bkEHnPS --non-interactive --preserve-env? --set-home --stdin
  options:
    text: -u -g -p -C -r -t -T -U --user --group --prompt --close-from --role --type --command-timeout --other-user
    folder: -D --chdir
    setting: -R --chroot --host -a -c
    escape: -s -i -e -A -h --shell --login --edit --askpass
timeout gtimeout: {operands: text command, flags: -fpv --foreground --preserve-status --verbose, options: {text: -s -k --signal --kill-after}}
nohup: {operands: command}
setsid: {operands: command, flags: -cfw --ctty --fork --wait}
time: {operands: command, flags: -ahlpqv --append --portability --quiet --verbose, options: {text: -f --format, write: -o --output}}
nice: {operands: command, flags: "-0123456789", options: {text: -n --adjustment}}
ionice: {operands: command, flags: -t --ignore, options: {text: -n -c --class --classdata}}
stdbuf: {operands: command, options: {text: -i -o -e --input --output --error}}
caffeinate: {operands: command, flags: -dimsu, options: {text: -t -w}}
arch: {operands: command, options: {flag: -32 -64 -arm64 -arm64e -i386 -x86_64 -x86_64h -c, text: -arch -d, setting: -e}}
xargs:
  syntax: xargs
  operands: command
  flags: -0oprtx -e? -l? --null --no-run-if-empty --verbose --exit --open-tty --interactive --eof? --max-lines?
  options:
    placeholder: -I -J
    read: -a --arg-file
    text: -n -P -L -s -d -E -R -S --max-args --max-procs --max-chars --delimiter
    escape: -i? --replace?
    setting: --process-slot-var
find:
  syntax: find
  options:
    flag: >-
      ( ) ! , -a -and -o -or -not -d -depth -daystart -empty -executable -readable -writable -false -true -follow
      -ls -mount -xdev -noleaf -nogroup -nouser -print -print0 -prune -quit -delete -ignore_readdir_race --help --version
    text: >-
      -name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -regextype -type -xtype -maxdepth
      -mindepth -size -perm -user -group -uid -gid -links -inum -samefile -fstype -printf -amin -atime -cmin -ctime
      -mmin -mtime -newer -anewer -cnewer -newermt -newerat -newerct -used
    write: -fprint -fprint0 -fprintf+ -fls
    command: -exec -execdir -ok -okdir

# Facts and small sums
sleep expr: {syntax: plain}
whoami tty yes clear sync uptime cal locale: {flags: -3acdfjkmpsxy --pretty --since}
id uname: {flags: -aGgimnoprsuvzZ --all --user --group --groups --name --machine}
nproc: {flags: --all, options: {text: --ignore}}
date:
  flags: -jnRu -I? --utc --universal --iso-8601? --rfc-email
  options: {text: -d -r -v -f --date --reference --rfc-3339}
seq: {flags: -w0123456789 --equal-width, options: {text: -f -s --format --separator}}
basename dirname: {flags: -az --multiple --zero, options: {text: -s --suffix}}
tr: {ordered: true, flags: -cCdstu --complement --delete --squeeze-repeats --truncate-set1}
printenv: {flags: -0 --null}
ps: {flags: -aAcdefFHjlLmMrTvwxy --forest --no-headers, options: {text: -o -O -p -u -U -C -g -G -t --sort --pid --ppid --user}}
free: {flags: -bghklmtw --human --si --bytes --mega --giga --total, options: {text: -s -c}}
which whereis: {syntax: which, flags: -abms}

# Names
ls dir vdir:
  operands: name*
  flags: >-
    -1@aAbBcCdefFgGhHiklLmnNoOpqQrRsStTuUvxXZ --all --almost-all --classify? --color? --directory --full-time
    --group-directories-first --human-readable --inode --dereference --recursive --reverse --size --si
  options: {text: -I -w --ignore --hide --format --sort --time --time-style --block-size --width --quoting-style}
stat: {operands: name*, flags: -fLlrstx --dereference --file-system --terse, options: {text: -c --format --printf}}
realpath readlink:
  {operands: name*, flags: -efLmnPqsvz --canonicalize --canonicalize-missing --canonicalize-existing --no-symlinks, options: {text: --relative-to --relative-base}}
df: {operands: name*, flags: -aghHiklmPT --all --human-readable --inodes --total --output?, options: {text: -B -t -x --type --block-size}}
du:
  operands: name*
  flags: -0abcghHklLmPsSx --all --apparent-size --bytes --human-readable --inodes --si --summarize --total --time?
  options: {text: -B -d -I -t --block-size --exclude --max-depth --threshold}
tree:
  operands: name*
  flags: -aACdDfFghiJlnNpqQrsStuUvx --dirsfirst --du --gitignore --noreport --prune --matchdirs
  options: {text: -L -I -P --charset --filelimit --sort, write: -o}
mkdir: {operands: change*, flags: -pv --parents --verbose, options: {text: -m --mode}}
touch: {operands: change*, flags: -acfhm --no-create, options: {text: -d -t -r --date --reference}}
mktemp: {operands: change*, flags: -dqu --directory --dry-run --quiet --tmpdir?, options: {text: -t, change: -p, string: --suffix}}
rm rmdir unlink:
  operands: remove*
  flags: >-
    -dfiIpPvx --dir --force --verbose --interactive? --parents --one-file-system --preserve-root? --no-preserve-root
    --ignore-fail-on-non-empty
  options: {recursive: -r -R --recursive}
shred: {operands: remove*, flags: -fuvxz --force --remove? --verbose --zero, options: {text: -n -s --iterations --size}}
truncate: {operands: change*, flags: -co --no-create, options: {text: -s -r --size --reference}}
chmod chown chgrp:
  operands: text change*
  instead_of_first: -x -w -r --reference
  flags: -cfhvHLPRrwx --changes --quiet --silent --verbose --recursive --no-dereference
  options: {text: --reference --from}

# Contents
cat: {syntax: cat, operands: read*, flags: -AbeEnstTuv --number --number-nonblank --show-all --show-ends --show-tabs --squeeze-blank}
tac rev: {operands: read*, flags: -br, options: {text: -s --separator}}
wc: {operands: read*, flags: -clLmw --bytes --chars --lines --words --max-line-length}
file: {operands: read*, flags: -bhiIkLNrs --brief --dereference --mime --mime-type --mime-encoding --extension}
strings: {operands: read*, flags: -adfow0123456789 --all, options: {text: -n -t -e --bytes --radix --encoding}}
cmp: {operands: read*, flags: -bls --quiet --silent --verbose --print-bytes, options: {text: -i -n --bytes}}
comm: {operands: read*, flags: -123iz --nocheck-order --total, options: {text: --output-delimiter}}
join: {operands: read*, flags: -iz --header --ignore-case --nocheck-order, options: {text: -1 -2 -a -e -j -o -t -v}}
expand unexpand: {operands: read*, flags: -ai0123456789 --all --initial --first-only, options: {text: -t --tabs}}
fmt: {operands: read*, flags: -cstu0123456789, options: {text: -w -g -p --width}}
pr: {operands: read*, flags: -admtT0123456789 -e? -n? -s?, options: {text: -h -l -o -w -W}}
zcat bzcat xzcat: {operands: read*, flags: -fq --force}
md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum md5:
  operands: read*
  flags: -bcqrstwzU --binary --check --ignore-missing --quiet --status --strict --tag --text --untagged --warn --zero
  options: {text: -a -l --algorithm --length}
head tail:
  operands: read*
  flags: -fFqrvz0123456789 --follow? --quiet --silent --retry --verbose --zero-terminated
  options: {text: -n -c -s --lines --bytes --pid --sleep-interval}
nl: {operands: read*, flags: -p, options: {text: -b -d -f -h -i -l -n -s -v -w --body-numbering --number-format --number-separator --number-width --starting-line-number}}
cut paste:
  operands: read*
  flags: -nswz --complement --only-delimited --serial --zero-terminated
  options: {text: -d -f -c -b --delimiter --delimiters --fields --bytes --characters --output-delimiter}
fold: {operands: read*, flags: -bs0123456789 --bytes --spaces, options: {text: -w --width}}
column: {operands: read*, flags: -JLtx --table --json, options: {text: -c -o -s -N --separator --output-separator --table-columns}}
od: {operands: read*, flags: -abcdfhilosvx -w? --width?, options: {text: -A -t -N -j --address-radix --format --read-bytes --skip-bytes}}
hexdump: {operands: read*, flags: -bcCdovx --canonical, options: {text: -e -n -s --format --length --skip}}
base64 base32 basenc:
  operands: read*
  flags: -dDi --decode --ignore-garbage --base64 --base64url --base32 --base32hex --base16 --z85
  options: {text: -w -b --wrap --break, write: -o --output, read: --input}
xxd: {operands: read write, flags: -abeEipru, options: {flag: -ps -plain -revert, text: -c -g -l -o -s -cols -len -seek}}
uniq:
  operands: read write
  flags: -cdDiuz --count --repeated --ignore-case --unique --all-repeated? --group?
  options: {text: -f -s -w --skip-fields --skip-chars --check-chars}
iconv: {operands: read*, flags: -cls --list --silent, options: {text: -f -t --from-code --to-code, write: -o --output}}
diff:
  operands: read*
  flags: >-
    -abBcdeEinNpqstTuwyZ0123456789 --brief --color? --context? --unified? --side-by-side --suppress-common-lines --new-file
    --ignore-case --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-trailing-space --strip-trailing-cr
    --text --minimal --normal --report-identical-files --no-dereference --show-c-function
  options:
    recursive: -r --recursive
    text: -U -C -F -I -W -x --exclude --label --width --ignore-matching-lines --line-format --old-line-format --new-line-format --unchanged-line-format
sort:
  operands: read*
  flags: >-
    -bcCdfghimMnrRsuVz --check? --dictionary-order --general-numeric-sort --human-numeric-sort --ignore-case --merge
    --ignore-leading-blanks --month-sort --numeric-sort --random-sort --reverse --stable --unique --version-sort --zero-terminated
  options:
    text: -k -t -S -T --key --field-separator --buffer-size --temporary-directory --parallel --sort
    write: -o --output
    setting: --compress-program
shuf: {operands: read*, flags: -erz --echo --repeat, options: {text: -i -n --input-range --head-count, write: -o --output}}
split:
  operands: read write
  flags: -deux0123456789 --numeric-suffixes? --verbose
  options: {text: -a -b -C -l -n -t --additional-suffix --bytes --lines --line-bytes --number --suffix-length, setting: --filter}
tee: {operands: write*, flags: -aip --append --ignore-interrupts --output-error?}
dd: {options: {read: if=, write: of=}}
dos2unix unix2dos: {operands: edit*, flags: -fknoqv --force --keepdate --newfile --quiet}
yq: {operands: text read*, flags: -ePry, options: {in_place: -i --inplace, text: -o --output-format}}
grep egrep fgrep:
  operands: text read*
  instead_of_first: -e -f --regexp --file
  flags: >-
    -abcEFGhHiIlLnoPqsTUvVwxzZ0123456789 --basic-regexp --extended-regexp --fixed-strings --perl-regexp --ignore-case
    --no-ignore-case --word-regexp --line-regexp --invert-match --byte-offset --line-number --line-buffered --with-filename
    --no-filename --only-matching --quiet --silent --no-messages --text --binary --files-with-matches --files-without-match
    --count --initial-tab --null --null-data --color? --colour? --no-group-separator
  options:
    text: >-
      -e -A -B -C -m -d -D --regexp --include --exclude --exclude-dir --max-count --context --after-context
      --before-context --binary-files --devices --directories --label --group-separator
    read: -f --file --exclude-from
    recursive: -r -R --recursive --dereference-recursive
rg:
  operands: text read*
  recursive: true
  exact: true
  instead_of_first: -e -f --regexp --file --files
  flags: >-
    -.0abcFhHiIlLnNopPqsSuUvVwx --no-* --binary --byte-offset --case-sensitive --column --count --count-matches --crlf
    --files --files-with-matches --files-without-match --fixed-strings --follow --heading --hidden --ignore-case
    --invert-match --json --line-buffered --line-number --line-regexp --multiline --multiline-dotall --null
    --only-matching --passthru --pcre2 --pretty --quiet --smart-case --stats --text --trim --type-list --unrestricted
    --vimgrep --with-filename --word-regexp --max-columns-preview
  options:
    text: >-
      -e -A -B -C -d -E -m -g -t -T -r -j -M --regexp --glob --iglob --type --type-not --type-add --replace --max-depth
      --max-count --max-columns --max-filesize --context --after-context --before-context --color --colors --encoding
      --engine --sort --sortr --threads --ignore-file
    read: -f --file
    setting: --pre --hostname-bin
jq:
  operands: text read*
  instead_of_first: -f --from-file
  flags: >-
    -acCejMnrRsS --args --jsonargs --ascii-output --color-output --compact-output --exit-status --join-output
    --monochrome-output --null-input --raw-input --raw-output --raw-output0 --seq --slurp --sort-keys --stream --tab --unbuffered
  options: {read: -f --from-file --rawfile+ --slurpfile+, text: --indent --arg+ --argjson+}
sed gsed:
  syntax: sed
  operands: sed read*
  instead_of_first: -e -f --expression --file
  flags: -Enrsuz --debug --follow-symlinks --null-data --posix --quiet --regexp-extended --sandbox --separate --silent --unbuffered
  options: {sed: -e --expression, in_place: -i? --in-place?, setting: -f --file, text: -l --line-length}
awk gawk mawk nawk:
  operands: code read*
  ordered: true
  instead_of_first: -e -f --source --file
  # gawk opens a socket for a file called /inet/..., so a redirection is an escape too. Where the end of a print
  # statement cannot be found for sure, any later > counts.
  escape: >-
    (?x) system | (?<!\|)\|(?!\|) | /inet | @ | ARGV | SYMTAB | \\\r?\n | getline [^<]{0,999}+ (?!\Z)
    | print (?: "(?:\\.|[^"\\\n]){0,200}+" | [,&|?:]\s{0,99}+ | [^;}\n"/\#>] ){0,400}+ (?=[^;}\n]) [^>]{0,999}+ (?!\Z)
  options:
    code: -e --source
    text: -F -v --field-separator --assign
    setting: -f -E -i -l -W --file --exec --include --load
  values: {read: '(?!/inet).*'}
patch:
  syntax: patch
  operands: edit read
  flags: -bcEflnNRstu --backup --batch --binary --dry-run --force --forward --ignore-whitespace --merge? --no-backup-if-mismatch --quiet --reverse --silent --unified --verbose
  options: {read: -i --input, write: -o -r --output --reject-file, text: -p -F --strip --fuzz, folder: -d --directory, escape: -e --ed, setting: -g --get}
apply_patch applypatch: {syntax: patch, operands: patch*}

# Copies
cp:
  operands: read* target
  flags: >-
    -bcdfHilLnpPsTuvx --backup? --dereference --force --interactive --link --no-clobber --no-dereference --parents
    --no-target-directory --preserve? --reflink? --remove-destination --symbolic-link --update? --verbose
  options: {recursive: -r -R -a --recursive --archive, target: -t --target-directory, text: -S --suffix --no-preserve --sparse}
install:
  operands: read* target
  flags: -bcCdDpTv --backup? --compare --directory --preserve-timestamps --verbose
  options: {target: -t --target-directory, text: -m -o -g --mode --owner --group, escape: -s --strip, setting: --strip-program}
mv: &move
  operands: move* target
  flags: -bfhinTuv --backup? --force --interactive --no-clobber --no-target-directory --update? --verbose
  options: {target: -t --target-directory, text: -S --suffix}
ln: {<<: *move, operands: link* target, flags: -bfFhiLnPrsTv --backup? --force --no-dereference --no-target-directory --relative --symbolic --verbose}
gzip gunzip bzip2 bunzip2 xz unxz zstd:
  operands: read*
  flags: -cdefklnNqtvz0123456789 --best --fast? --compress --decompress --force --keep --list --no-name --quiet --rm --stdout --test --verbose
  options: {write: -o, recursive: -r --recursive, text: -S -T --suffix --threads}
zip:
  operands: write read*
  flags: -dDefgjmoquvXy0123456789 --junk-paths --quiet --symlinks --update
  options: {recursive: -r -R --recurse-paths, text: -x -i -P --exclude --include --password, escape: -T --test, setting: -TT --unzip-command}
  values: {text: '[^-].*'}
unzip: {operands: read text*, flags: -acfjlnopqtuvxZ1, options: {write: -d, text: -P}}
tar gtar bsdtar:
  syntax: bundled
  operands: read*
  recursive: true
  flags: >-
    -achjJkmoOpPrSuvzZ --create --append --update --auto-compress --bzip2 --gzip --gunzip --xz --zstd --lzma --verbose
    --dereference --absolute-names --exclude-vcs --exclude-vcs-ignores --exclude-caches --exclude-backups --keep-old-files
    --skip-old-files --overwrite --no-same-owner --no-same-permissions --no-recursion --no-xattrs --numeric-owner --null
    --preserve-permissions --same-owner --one-file-system --remove-files --sparse --to-stdout --totals? --wildcards
    --xattrs --ignore-failed-read --checkpoint?
  options:
    archive: -f --file
    extract: -x -t --extract --list --get
    folder: -C --directory
    text: --exclude --transform --strip-components --owner --group --mode --mtime --sort --format --warning
    read: -T -X --files-from --exclude-from
    escape: -T --files-from  # the list may hold options
    setting: >-
      -I -F --use-compress-program --to-command --checkpoint-action --info-script --new-volume-script
      --rsh-command --rmt-command

git:
  redirected_by: GIT_SSL_* GIT_CONFIG* GIT_SSH* GIT_PROXY_COMMAND GIT_ASKPASS GIT_EXEC_PATH
  flags: -P --no-pager --no-optional-locks --no-replace-objects --literal-pathspecs
  options:
    folder: -C
    name: --git-dir --work-tree
    git_setting: -c
    setting: --config-env
    escape: --exec-path? --git-dir
  settings: "*/.git */.git/* */.gitconfig */config */hooks/* */.husky/* */.pre-commit-config.yaml"
  subcommands:
    log show diff blame shortlog reflog rev-list:
      reach: local
      operands: guess*
      flags: >-
        -abcefgilmpqrstuwzEFPRW0123456789 -B? -C? -M? -U? --no-* --abbrev? --abbrev-commit --all --all-match --ancestry-path
        --binary --branches? --cached --check --cherry-pick --color? --color-moved? --color-words? --compact-summary --count
        --date-order --decorate? --dirstat? --exit-code --extended-regexp --find-copies? --find-renames? --first-parent
        --fixed-strings --follow --full-history --full-index --function-context --graph --histogram --ignore-all-space
        --ignore-blank-lines --ignore-space-at-eol --ignore-space-change --invert-grep --left-right --line-porcelain
        --merge-base --merges --minimal --name-only --name-status --numbered --numstat --objects --oneline --parents --patch
        --patience --pickaxe-all --pickaxe-regex --porcelain --pretty? --quiet --raw --regexp-ignore-case --relative?
        --remotes? --reverse --root --shortstat --source --staged --stat? --summary --tags? --text --topo-order --unified? --word-diff?
      options:
        text: >-
          -n -S -G -L --grep --author --committer --format --date --since --after --until --before --max-count --skip
          --diff-filter --src-prefix --dst-prefix
        write: --output
        escape: --ext-diff --textconv --show-signature
    status describe rev-parse ls-files ls-tree cat-file add check-ignore merge-base show-ref:
      reach: local
      operands: guess*
      flags: >-
        -AbcdfilmnNopqrstvz -u? --no-* --abbrev? --abbrev-ref? --all --always --branch --cached --deleted --dirty? --dry-run
        --error-unmatch --exact-match --exclude-standard --force --full-name --git-dir --git-common-dir --heads --ignored?
        --intent-to-add --is-ancestor --is-inside-work-tree --long --modified --name-only --others --porcelain? --quiet
        --renormalize --short? --show-prefix --show-toplevel --stage --symbolic-full-name --tags --untracked-files? --update
        --verbose --verify
      options: {text: --match --exclude --chmod, escape: -e --edit --textconv --filters}
    commit:
      reach: local
      flags: -ainoqsv --no-* --all --allow-empty --allow-empty-message --amend --dry-run --only --quiet --reset-author --signoff --verbose
      options: {text: -m -C --message --author --date --fixup --trailer --cleanup, read: -F --file, indirect: -e --edit, setting: -t --template}
    tag stash notes:
      reach: local
      flags: >-
        -adfklpqu -n? --no-* --all --annotate --contains? --delete --force --include-untracked --index --keep-index --list
        --name-only --patch --quiet --staged --stat?
      options: {text: -m --message --sort --format --points-at, read: -F --file, indirect: -e -s --edit}
    branch reset switch init:
      reach: local
      flags: >-
        -acCdDflmMqrtuv --no-* --all --bare --contains? --create --delete --detach --force --hard --keep --list --merged? --mixed
        --move --orphan --quiet --remotes --show-current --soft --track? --unset-upstream --verbose
      options: {text: -b --initial-branch --set-upstream-to --sort --format, setting: --template}
    merge cherry-pick revert:
      reach: local
      flags: -nqvx --no-* --abort --allow-empty --allow-unrelated-histories --continue --ff --ff-only --quiet --quit --signoff --skip --squash
      options: {text: -m -X --message --mainline --strategy-option, read: -F --file, indirect: -e --edit, setting: -s --strategy}
    checkout restore rm mv clean:
      reach: local
      operands: guess*
      flags: -dfknqrStvWxX --no-* --cached --detach --dry-run --force --ignore-unmatch --ours --quiet --staged --theirs --track? --worktree
      options: {text: -b -B -e -s --source --orphan --exclude}
    apply:
      reach: local
      syntax: patch
      operands: read*
      flags: -3Rv --3way --cached --check --ignore-space-change --ignore-whitespace --index --numstat --recount --reject --reverse --stat --summary --unidiff-zero --verbose
      options: {text: -p -C --directory --exclude --include --whitespace}
    grep:
      reach: local
      operands: text guess*
      instead_of_first: -e
      flags: >-
        -acEFGhHiIlLnopPqrvwWz0123456789 --no-* --all-match --and --or --not --break --cached --color? --count --extended-regexp
        --files-with-matches --fixed-strings --full-name --heading --ignore-case --invert-match --line-number --name-only
        --only-matching --perl-regexp --quiet --untracked --word-regexp
      options: {text: -e -A -B -C -m --context --max-count --max-depth, escape: -O? --open-files-in-pager? --textconv}
    clone:
      reach: network
      operands: repository change
      flags: &git_transfer >-
        -46afnpqtv --no-* --all --atomic --bare --delete --dry-run --ff --ff-only --follow-tags --force --force-with-lease?
        --heads --mirror --porcelain --progress --prune --quiet --rebase? --refs --set-upstream --single-branch --sparse
        --symref --tags --unshallow --verbose --autostash --exit-code
      options: {text: -b -o --branch --origin --depth --filter --shallow-since, git_setting: -c --config, setting: -u --upload-pack --template}
    push:
      reach: network
      operands: repository text*
      flags: *git_transfer
      options: {flag: -u -d, text: -o --push-option, repository: --repo, setting: --receive-pack --exec}
    pull fetch ls-remote:
      {reach: network, operands: repository text*, flags: *git_transfer, options: {flag: -h -r, text: --depth --deepen --filter, setting: --upload-pack}}
    send-email: {reach: network, operands: upload*, options: {address: --to --cc --bcc}}
    submodule lfs svn: {reach: network, operands: text repository*}
    remote:
      subcommands:
        add set-url: {reach: network, operands: text repository, flags: --push --add}
        "*": {}
    config rebase bisect worktree archive: {options: {read: -f --file, write: -o --output}}
