# One daemon with its embedded NATS server. See docs/deploy.md.
name: streamd
services:
  streamd:
    image: streamd
    pull_policy: never # it is built here; a registry may hold another image of this name
    restart: unless-stopped
    environment:
      NATS_TOKEN: ${NATS_TOKEN:?set NATS_TOKEN in .env}
      HTTP_TOKEN: ${HTTP_TOKEN:?set HTTP_TOKEN in .env}
    volumes:
      # The folder, since a mounted file keeps its old content when an editor replaces it.
      - ./config:/etc/streamd:ro
      - cache:/var/cache/streamd # the datasets' indexes
      - state:/var/lib/streamd # for nats.store.folder
    ports:
      - 127.0.0.1:4222:4222
      - 127.0.0.1:9480:9480
    # A consumer with `ipc: service:streamd` and `user: "10001"` reads `transport: shm` in place.
    ipc: shareable
    shm_size: 1gb
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
volumes:
  cache:
  state:
