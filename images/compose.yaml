# The worker in a container, with its sandboxes as siblings. See docs/owner/install.md.
services:
  worker:
    image: reax-worker
    restart: unless-stopped
    user: "${REAX_USER:?set it to the UID that owns the folder, and the GID of the Docker socket}"
    working_dir: ${REAX_HOME:?set it to the folder that holds worker.toml}
    volumes:
      # Docker resolves a sandbox's mounts on the host, so each folder has the same path on both sides.
      - ${REAX_HOME}:${REAX_HOME}
      - /var/run/docker.sock:/var/run/docker.sock
    # So that api.listen, and a node on loopback, mean what they do outside a container.
    network_mode: host
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      core: 0
    logging:
      driver: local
