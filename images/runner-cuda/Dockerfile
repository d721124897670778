# The runner for NVIDIA cards. `scripts/build-image runner-cuda` builds it, and a worker outside a
# container builds it for itself.
FROM scratch

# cuBLAS and what it loads, in a layer that a new runner leaves as it is. The driver's libraries are
# left out: NVIDIA's container toolkit mounts the host's into one of the last two folders below.
COPY cuda/ /libs/

# /reax-runner, its libraries in /libs, and the loader.
COPY root/ /
ENV LD_LIBRARY_PATH=/libs:/usr/lib64:/usr/lib/x86_64-linux-gnu
ENV NVIDIA_DRIVER_CAPABILITIES=compute

USER 10003:10003
ENTRYPOINT ["/reax-runner"]
