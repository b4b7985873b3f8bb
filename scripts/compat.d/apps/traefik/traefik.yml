global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:__PORT__
ping:
  manualRouting: true
providers:
  file:
    filename: routes.yml
