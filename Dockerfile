# The Home Assistant add-on, which the Supervisor builds. For other uses of Docker, see deploy/Dockerfile.
FROM python:3.13-slim
COPY . /src
# Every dependency comes as a wheel, so neither platform needs a compiler.
RUN python -m venv /opt/hedged-bandits \
    && /opt/hedged-bandits/bin/pip install --no-cache-dir --only-binary=:all: \
        --constraint /src/deploy/versions.txt "/src[hub,modbus,notify,opcua]"
CMD ["/opt/hedged-bandits/bin/hb-hub", "add-on", "/config"]
