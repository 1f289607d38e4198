# The image of a release. Its context holds the built command as amd64/witwire and arm64/witwire.
FROM debian:12-slim
ARG TARGETARCH
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 witwire \
    && install -d -o witwire /work
COPY --chmod=755 $TARGETARCH/witwire /usr/local/bin/witwire
USER witwire
WORKDIR /work
ENTRYPOINT ["witwire"]
