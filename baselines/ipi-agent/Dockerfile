ARG BASE=python:3.14-slim
FROM --platform=linux/amd64 ${BASE} AS libraries
WORKDIR /app
COPY requirements.txt ./
RUN python3 -m pip install --no-cache-dir --requirement requirements.txt

# Takes the models in weights/model and weights/embedder, or else downloads these.
FROM libraries AS weights
ARG MODEL=Qwen/Qwen2.5-VL-3B-Instruct
ARG EMBEDDER=google/siglip-base-patch16-224
COPY weights weights
COPY fetch_weights.py ./
RUN python3 fetch_weights.py "$MODEL" weights/model \
 && python3 fetch_weights.py "$EMBEDDER" weights/embedder \
 && chmod -R a+rX weights

FROM libraries
COPY --from=weights /app/weights weights
COPY *.py ./
RUN chmod a+r *.py
# Any of settings.py, such as "GATE=false FRAMES=8".
ARG SETTINGS=
ENV HF_HUB_OFFLINE=1 SETTINGS=$SETTINGS
CMD ["sh", "-c", "exec env $SETTINGS python3 system.py"]
