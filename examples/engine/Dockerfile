# An image of engine.py:
#
#   docker build --build-arg BASE=IMAGE --build-arg HOTKEY=SS58 --tag NAME .
#
# BASE needs Python, torch and transformers. Take a reference image of your track. Its layers are not
# screened, and those of another base are: Python's packages have files that are named like weights.
ARG BASE
FROM $BASE

COPY engine.py /app/engine.py

# The SS58 address of the hotkey that commits the image. With any other, the entry is ignored.
ARG HOTKEY
LABEL ai.reax.engine.hotkey=$HOTKEY

# "all", or the track's models that you compete on, such as "blink,mammoth".
ARG MODELS=all
LABEL ai.reax.engine.models=$MODELS

# The most requests in one batch; 1 turns batching off.
ARG MAX_BATCH=8
ENV MAX_BATCH=$MAX_BATCH

# Only /tmp and the socket's folder can be written to.
ENV HOME=/tmp USER=engine
USER 10002:10002
ENTRYPOINT ["python3", "/app/engine.py"]
