# Both programs in one image, for linux/amd64 and linux/arm64. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t hedged-bandits .
FROM python:3.13-slim AS build
COPY . /src
# Every dependency comes as a wheel, so neither platform needs a compiler.
RUN python -m venv /opt/hedged-bandits \
    && /opt/hedged-bandits/bin/pip install --no-cache-dir --only-binary=:all: \
        --constraint /src/deploy/versions.txt "/src[web,modbus,notify,opcua]"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin hb \
    && install -d -o hb -g hb -m 700 /state
COPY --from=build /opt/hedged-bandits /opt/hedged-bandits
COPY deploy/compose/agent_health.py /opt/hedged-bandits/
ENV PATH=/opt/hedged-bandits/bin:$PATH
USER 10001:10001
VOLUME /state
WORKDIR /config
CMD ["hb-aggregator", "run"]
