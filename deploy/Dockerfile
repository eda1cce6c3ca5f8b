# docker buildx build --platform linux/amd64,linux/arm64 --target server --file deploy/Dockerfile .
# Every dependency has a wheel for both, so nothing is compiled.
FROM python:3.11-slim-bookworm AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM python:3.11-slim-bookworm AS base
RUN useradd --system --uid 900 --create-home spanwatch && install -d -o spanwatch -m 700 /data
COPY --from=wheel /wheel /wheel

FROM base AS edge
RUN pip install --no-cache-dir --only-binary=:all: "$(echo /wheel/*.whl)[video]"
USER spanwatch
ENV XDG_STATE_HOME=/data
VOLUME /data
ENTRYPOINT ["spanwatch-edge"]

FROM base AS server
# rasterio's wheel needs the system's expat.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 mosquitto && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir --only-binary=:all: "$(echo /wheel/*.whl)[postgres]"
USER spanwatch
ENV SPANWATCH_DATA=/data
VOLUME /data
EXPOSE 8883 8501
ENTRYPOINT ["spanwatch"]
CMD ["serve"]
