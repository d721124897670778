# An engine image, and a template for your own. scripts/build-engine-image builds it.
#
# The harness runs the image's own command with no arguments added, as user 10002, with a read-only
# root and no network. The environment says where everything is:
#
#   PLUMB_MODEL_DIR          the pinned model, read-only
#   S1M_INTERNAL_TOKEN_FILE  the token that every decision request carries
#   RUNTIME_UDS              the Unix socket to create, with mode 0666
#
# The static check refuses a root user, EXPOSE, VOLUME, LD_PRELOAD, LD_AUDIT and proxy variables.

# Any base will do. Whatever it holds counts as yours in the weight-file screen, unless the layer is
# shared with a reference image.
FROM scratch

# Code only: /reax-runner, its libraries in /libs, and the loader. The screen flags tokenizer.json,
# names such as *.safetensors, *.bin, *.pt and *.npy, and data files over 64 MiB. It reads every
# layer, so deleting a file in a later step does not help.
COPY root/ /

# NVIDIA's container toolkit mounts the host's driver into one of the last two folders.
ENV LD_LIBRARY_PATH=/libs:/usr/lib64:/usr/lib/x86_64-linux-gnu
ENV NVIDIA_DRIVER_CAPABILITIES=compute

# "cpu", or "cuda", for which /libs must also hold cuBLAS and what it loads.
ARG DEVICE=cpu
ENV REAX_DEVICE=$DEVICE

# The most requests in one wave; 1 turns batching off.
ARG MAX_BATCH=256
ENV REAX_MAX_BATCH=$MAX_BATCH

# The SS58 address of the hotkey that commits the image. With any other, the entry is ignored.
ARG HOTKEY=""
LABEL ai.reax.engine.hotkey=$HOTKEY

# "all", or the track's models that you compete on, such as "blink,mammoth".
LABEL ai.reax.engine.models="all"

# Declare files taken from another entry, or they count as a copy:
# LABEL ai.reax.engine.parents='[{"uid": 7, "digest": "<64 hex>", "files": ["/app/kernels/"]}]'
# If that entry is yours under another coldkey, add its hotkey's signature:
# LABEL ai.reax.engine.ownership='[{"parent_digest": "<64 hex>", "parent_hotkey": "<SS58>", "signature": "<128 hex>"}]'

USER 10002:10002

# The exec form, so that SIGTERM reaches the engine and not a shell.
ENTRYPOINT ["/reax-runner", "serve"]
