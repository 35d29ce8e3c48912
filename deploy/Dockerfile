# `cloche serve` with the wasm and jail tiers. docs/guides/deployment.md says how to run it.
#
#   docker build -t cloche -f deploy/Dockerfile dist
#
# The context is the folder that holds the wheels. The base needs Python 3.11 or later with venv.
# A jail shows the base's /usr, so the programs that sandboxes need belong in the base.
ARG BASE=python:3.13-slim

FROM $BASE AS installed
# Such as cloche[data], for the data libraries.
ARG REQUIREMENT=cloche
COPY *.whl /wheels/
RUN python3 -m venv /opt/cloche \
 && /opt/cloche/bin/pip install --no-cache-dir --no-index --find-links /wheels "$REQUIREMENT"
# Pip would settle for the pure wheel, which is only a client.
RUN test -d /opt/cloche/libexec/cloche \
 || { echo "No wheel has the runtime for this Python and processor: run make dist" >&2; exit 1; }

FROM $BASE
RUN useradd --uid 10001 --home-dir /var/lib/cloche cloche \
 && install -d -o cloche -g cloche -m 700 /var/lib/cloche /var/cache/cloche
COPY --from=installed /opt/cloche /opt/cloche
ENV PATH=$PATH:/opt/cloche/bin CLOCHE_CACHE_DIR=/var/cache/cloche
USER 10001:10001
WORKDIR /var/lib/cloche
VOLUME /var/lib/cloche
EXPOSE 3000
ENTRYPOINT ["cloche"]
CMD ["serve", "--listen", "0.0.0.0:3000", "--state-dir", "/var/lib/cloche"]
