ARG BASE=vllm/vllm-openai:v0.36.0
FROM --platform=linux/amd64 ${BASE} AS libraries
WORKDIR /app

# Takes the model in weights/, or else downloads MODEL. The sandbox has no network.
FROM libraries AS weights
ARG MODEL=Qwen/Qwen2.5-VL-3B-Instruct
COPY weights weights
COPY fetch_weights.py ./
RUN python3 fetch_weights.py "$MODEL" weights && chmod -R a+rX weights

# The weights come before the code, so that a change to the code uploads a few kilobytes.
FROM libraries
COPY --from=weights /app/weights weights
COPY *.py ./
RUN chmod a+r *.py
ARG SERVER_COMMAND=
ENV HF_HUB_OFFLINE=1 SERVER_COMMAND=$SERVER_COMMAND
# Loopback is the only interface, and there is nobody to send statistics to.
ENV VLLM_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo VLLM_NO_USAGE_STATS=1
ENTRYPOINT []
CMD ["python3", "system.py"]
