ARG BASE=python:3.14-slim
FROM --platform=linux/amd64 ${BASE} AS libraries
WORKDIR /app
COPY requirements.txt ./
RUN python3 -m pip install --no-cache-dir --requirement requirements.txt

# The sandbox's user is not root, so everyone must be able to read the weights.
FROM libraries AS weights
COPY weights weights
RUN chmod -R a+rX weights

# The weights come before the code, so that a change to the code uploads a few kilobytes.
FROM libraries
COPY --from=weights /app/weights weights
COPY *.py ./
RUN chmod a+r *.py
CMD ["python3", "system.py"]
