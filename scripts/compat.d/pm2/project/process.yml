apps:
  - script: app.js
    name: yaml
    instances: 2
    exec_mode: cluster
    instance_var: INSTANCE_ID
    increment_var: T_SHARD
    env:
      T_SHARD: 10
