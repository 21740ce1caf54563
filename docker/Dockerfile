# From the repository's root:
#   docker build -f docker/Dockerfile -t polysnap .
#   docker build -f docker/Dockerfile -t polysnap:cuda --build-arg TORCH_BUILD=cu130 .
FROM python:3.11-slim-bookworm AS build
ARG TORCH_BUILD=cpu
ARG TORCH_VERSION=2.14.1
ENV PATH=/opt/polysnap/bin:$PATH
RUN python -m venv /opt/polysnap \
    && pip install --no-cache-dir --index-url "https://download.pytorch.org/whl/${TORCH_BUILD}" \
        "torch==${TORCH_VERSION}" torchvision
COPY . /source
# Loading a provider downloads the encoders, so that the container needs no internet.
RUN pip install --no-cache-dir /source \
    && HF_HOME=/opt/polysnap/hub python -c "import polysnap; polysnap.load()" \
    && chmod -R a+rX /opt/polysnap/hub

FROM python:3.11-slim-bookworm
COPY --from=build /opt/polysnap /opt/polysnap
# Volumes mounted at these folders take their owner, so that `polysnap plugin` and training can write to them.
RUN useradd --uid 10001 --create-home polysnap && install -d -o polysnap /polysnap-plugin /polysnap-models
USER 10001
ENV PATH=/opt/polysnap/bin:$PATH HF_HOME=/opt/polysnap/hub HF_HUB_OFFLINE=1 POLYSNAP_MODELS=/polysnap-models
VOLUME /polysnap-models
EXPOSE 9090
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9090); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["polysnap"]
CMD ["serve", "--host", "0.0.0.0"]
