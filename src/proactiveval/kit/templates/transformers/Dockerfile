ARG BASE=python:3.14-slim
FROM --platform=linux/amd64 ${BASE} AS libraries
WORKDIR /app
COPY requirements.txt ./
RUN python3 -m pip install --no-cache-dir --requirement requirements.txt

# Takes the model in weights/, or else downloads MODEL. The sandbox has no network.
FROM libraries AS weights
ARG MODEL=HuggingFaceTB/SmolVLM-256M-Instruct
COPY weights weights
COPY fetch_weights.py ./
RUN python3 fetch_weights.py "$MODEL" weights && chmod -R a+rX weights

# The weights come before the code, so that a change to the code uploads a few kilobytes.
FROM libraries
COPY --from=weights /app/weights weights
COPY *.py ./
RUN chmod a+r *.py
ARG EVERY_SECONDS=1
ARG FRAMES=4
ARG MAX_TOKENS=48
ARG DTYPE=auto
# Empty means the GPU if the sandbox has one, and else the CPU.
ARG DEVICE=
ENV DEVICE=$DEVICE
ENV HF_HUB_OFFLINE=1 EVERY_SECONDS=$EVERY_SECONDS FRAMES=$FRAMES MAX_TOKENS=$MAX_TOKENS DTYPE=$DTYPE
CMD ["python3", "system.py"]
