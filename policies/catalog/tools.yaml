# What the words in the names of a tool and its arguments say about the files that it is given.

# Of several verbs in a name the earliest here counts, as in `read_and_delete`. Those of sending.yaml come first.
verbs:
  move: [move, mv, rename]
  copy: [copy, cp, duplicate, zip, compress, archive, symlink]
  remove: [delete, remove, rm, rmdir, unlink, trash]
  edit: [edit, replace, patch, update, modify, insert, append, set, change, reset, undo]
  write: [write, create, save, put, make, mkdir, touch, download, export]
  run: [shell, bash, sh, exec, execute, terminal, command, run]
  search: [search, grep]
  read:
    [read, get, view, cat, open, show, load, head, tail, diff, log, status, blame, inspect, analyze, check, lint,
     validate, parse, preview, describe, summarize, query, fetch, lookup, count]
  list: [list, ls, tree, glob, find, stat, info, exists]
# After another verb these are nouns, as in `get_post`.
nouns_too: [post, reply, archive, patch, change, update, export, command, run, share]

# In an argument's name: the path is written.
outputs: [destination, dest, dst, target, to, new, output, out, outfile, save]

# Beside an argument that is about a file, one of the plain file_names is the file's name at the other end.
file_names: [path, file, filename, file_name, fileName, file_path, filePath, name]
about_a_file:
  [content, contents, content_base64, base64, line, start_line, position, pull_number, pullNumber, branch, commit_id,
   merge_request_iid]

# A tool with one of these words stores a file of this machine elsewhere, unless it has a fetching word too.
storing: [attachment, attachments, gist, object, blob, bucket, asset, import]
fetching: [download, save, export, delete, remove]
# In an argument's name: the path is not one of this machine's.
remote: [remote, repo, repository, project, workspace, key, target]
# In either name: a folder goes with all that is in it.
folders: [upload, publish, attach, attachment, attachments, folder, directory]
