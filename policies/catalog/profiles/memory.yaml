description: >-
  A knowledge graph in a local file. Writes are still checked: a later session would read a secret back
  without knowing it for one.
packages: ["@modelcontextprotocol/server-memory"]
tool_tags:
  read_graph: [local]
  search_nodes: [local]
  open_nodes: [local]
  delete_entities: [local]
  delete_observations: [local]
  delete_relations: [local]
  create_entities: []
  create_relations: []
  add_observations: []
