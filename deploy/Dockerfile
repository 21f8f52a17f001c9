# From the top of the checkout: docker build -f deploy/Dockerfile -t clipmatch:0.1.0 .
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
# With --build-arg DESCRIBE=1, the image also has the runtimes and the models of `clipmatch describe`.
ARG DESCRIBE PICTURE_MODEL SPEECH_MODEL
COPY pyproject.toml README.md LICENSE /src/
COPY clients /src/clients
COPY services /src/services
RUN python3 -m venv /opt/clipmatch \
    && /opt/clipmatch/bin/pip install --quiet --no-cache-dir "/src${DESCRIBE:+[describe]}" \
    && /opt/clipmatch/bin/python -c "import pathlib, clipmatch_services.features.model.weights as weights; weights.fetch(pathlib.Path('/opt/clipmatch/model'))" \
    && if [ -n "$DESCRIBE" ]; then /opt/clipmatch/bin/python -m clipmatch_services.features.describe /opt/clipmatch/model \
        "pictures=$PICTURE_MODEL" "speech=$SPEECH_MODEL"; fi \
    && /opt/clipmatch/bin/pip uninstall --quiet --yes hf-xet setuptools pip \
    && find /opt/clipmatch -type d \( -name tests -o -name include -o -name .cache \) -prune -exec rm -r {} + \
    && chmod -R a+rX /opt/clipmatch/model

FROM ${BASE}
ARG PICTURE_MODEL SPEECH_MODEL
COPY --from=build /opt/clipmatch /opt/clipmatch
RUN install -d -o 10001 -g 10001 /library
ENV PATH=/opt/clipmatch/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    CLIPMATCH_MODEL_FOLDER=/opt/clipmatch/model \
    CLIPMATCH_PICTURE_MODEL=$PICTURE_MODEL \
    CLIPMATCH_SPEECH_MODEL=$SPEECH_MODEL \
    CLIPMATCH_LIBRARY=/library
USER 10001:10001
ENTRYPOINT ["clipmatch"]
CMD ["serve"]
