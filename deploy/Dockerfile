# UNTESTED: this image has not been built or run. Build from the root of a checkout:
#   docker build --file deploy/Dockerfile --tag kite .
FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN python -m venv /opt/kite
COPY requirements.txt /src/
# QuickFIX takes minutes to build, so it has a layer of its own.
RUN CFLAGS="-O1 -g0" CXXFLAGS="-O1 -g0" /opt/kite/bin/pip install "$(grep -o '^quickfix==[0-9.]*' /src/requirements.txt)"
COPY . /src
RUN /opt/kite/bin/pip install --constraint /src/requirements.txt /src

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-noto-core && rm -r /var/lib/apt/lists \
    && useradd --system --uid 900 kite && install --directory --owner kite --mode 0700 /run/kite /var/lib/kite
COPY --from=build /opt/kite /opt/kite
ENV PATH=/opt/kite/bin:$PATH KITE_RUN_DIR=/run/kite KITE_FILES_DIR=/var/lib/kite KITE_NOTE_FONTS=/usr/share/fonts/truetype/noto
USER kite
WORKDIR /var/lib/kite
CMD ["kite", "help"]
