# Many nodes share a few cores. A member that has to wait for one must not lose its lead.
- {op: add, path: /spec/containers/0/command/-, value: --heartbeat-interval=250}
- {op: add, path: /spec/containers/0/command/-, value: --election-timeout=2500}
- {op: add, path: /spec/containers/0/env, value: [{name: GOGC, value: "400"}, {name: GOMEMLIMIT, value: 200MiB}]}
