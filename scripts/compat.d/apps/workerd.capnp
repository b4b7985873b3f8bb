using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(name = "app", worker = .app)],
  sockets = [(name = "http", address = "127.0.0.1:__PORT__", http = (), service = "app")],
);

const app :Workerd.Worker = (
  modules = [(name = "app", esModule = embed "fetch.mjs")],
  compatibilityDate = "2025-01-01",
);
