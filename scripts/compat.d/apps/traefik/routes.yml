http:
  routers:
    app:
      rule: Path(`/`)
      middlewares: [release]
      service: ping@internal
  middlewares:
    release:
      headers:
        customResponseHeaders:
          Release: __RELEASE__
