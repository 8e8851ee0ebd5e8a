"""The enclosure: namespaces whose only way out is the gateway, and the commands that start programs in them.

`enclosure.Enclosure` builds one. `namespaces` makes them through `keeper`, `network` leads their traffic
to the gateway, `loopback` joins their loopback to the host's, and `files`, `trust` and `sockets` decide what
is covered inside. `masks` shows credential files with stand-ins. `execute` is `interlock exec`, `launcher`
starts the servers of `interlock run`, and `join` serves the hooks and proxies that start inside.
"""
