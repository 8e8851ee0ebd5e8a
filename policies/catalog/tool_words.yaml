# What the words of a tool's name suggest that it does. Those that mean "sends" are in the catalog's sending.yaml.
only_reads: [read, list, get, search, find, count, parse, validate, format]
reaches_out: [http, https, web]
runs_anything: [bash, shell, exec, terminal, command]
# The call itself says which host gets the data.
any_host: [http, https, url, web, curl, wget, fetch, browse, browser, navigate, webhook, socket, sh, zsh, powershell,
  cmd, bash, shell, exec, terminal, command]
# These say so only as the whole name: `request` does, `create_pull_request` does not.
any_host_alone: [request, requests_get, requests_post, api_request, make_request, send_request, run, execute]
