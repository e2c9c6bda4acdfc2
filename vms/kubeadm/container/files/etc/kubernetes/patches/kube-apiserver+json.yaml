# Many nodes share a few cores, so it trades memory for time.
- {op: add, path: /spec/containers/0/env, value: [{name: GOGC, value: "400"}, {name: GOMEMLIMIT, value: 700MiB}]}
