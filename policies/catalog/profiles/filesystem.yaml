description: >-
  Files in folders of this machine. A secret may be saved anywhere in them, and that file then holds
  taint.
packages: ["@modelcontextprotocol/server-filesystem"]
tool_tags:
  read_file: [local]
  read_text_file: [local]
  read_media_file: [local]
  read_multiple_files: [local]
  write_file: [local]
  edit_file: [local]
  create_directory: [local]
  list_directory: [local]
  list_directory_with_sizes: [local]
  directory_tree: [local]
  move_file: [local]
  search_files: [local]
  get_file_info: [local]
  list_allowed_directories: [local]
